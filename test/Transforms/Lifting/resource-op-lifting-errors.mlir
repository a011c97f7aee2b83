// RUN: statelift-opt %s --split-input-file --tf-resource-op-lifting=strict --verify-diagnostics

!var = tensor<!tf_type.resource<tensor<f32>>>
// expected-note @below {{the variable's handle comes from here}}
func.func @unknown_use(%v: !var) {
  "tf_device.cluster"() ({
    // expected-error @below {{this keeps a variable from being lifted}}
    "tf.Mystery"(%v) : (!var) -> ()
    tf_device.return
  }) : () -> ()
  return
}

// -----

!var = tensor<!tf_type.resource<tensor<f32>>>
func.func @asks_whether_initialized() {
  // expected-note @below {{the variable's handle comes from here}}
  %v = "tf.VarHandleOp"() <{shared_name = "cache"}> : () -> !var
  "tf_device.cluster"() ({
    // expected-error @below {{this keeps a variable from being lifted}}
    %set = "tf.VarIsInitializedOp"(%v) : (!var) -> tensor<i1>
    tf_device.return
  }) : () -> ()
  return
}

// -----

!var = tensor<!tf_type.resource<tensor<f32>>>
func.func @named_variable_made_inside() {
  "tf_device.cluster"() ({
    // expected-error @below {{this resource is made or used in a way that cannot be lifted}}
    %v = "tf.VarHandleOp"() <{shared_name = "inner"}> : () -> !var
    // expected-note @below {{it is used here}}
    %x = "tf.ReadVariableOp"(%v) : (!var) -> tensor<f32>
    tf_device.return
  }) : () -> ()
  return
}

// -----

!var = tensor<!tf_type.resource<tensor<f32>>>
// expected-note @below {{it may be this handle}}
func.func @chosen_handle_escapes(%a: !var, %b: !var, %p: tensor<i1>) -> !var {
  // expected-error @below {{returns a handle that is chosen at run time}}
  %0 = "tf_device.cluster"() ({
    %chosen = "tf.IfRegion"(%p) <{is_stateless = true}> ({
      "tf.Yield"(%a) : (!var) -> ()
    }, {
      "tf.Yield"(%b) : (!var) -> ()
    }) : (tensor<i1>) -> !var
    tf_device.return %chosen : !var
  }) : () -> !var
  return %0 : !var
}

// -----

!var = tensor<!tf_type.resource<tensor<f32>>>
func.func @branch_yields_unknown_handle(%v: !var, %p: tensor<i1>) {
  "tf_device.cluster"() ({
    // expected-error @below {{Result #0}}
    %chosen = "tf.IfRegion"(%p) <{is_stateless = false}> ({
      "tf.Yield"(%v) : (!var) -> ()
    }, {
      // expected-note @below {{the handle is made here}}
      %other = "tf.Mystery"() : () -> !var
      "tf.Yield"(%other) : (!var) -> ()
    }) : (tensor<i1>) -> !var
    %x = "tf.ReadVariableOp"(%chosen) : (!var) -> tensor<f32>
    tf_device.return
  }) : () -> ()
  return
}

// -----

!var = tensor<!tf_type.resource<tensor<f32>>>
func.func @callee_returns_unknown_handle(%v: !var) {
  "tf_device.cluster"() ({
    // expected-note @below {{the function is called here}}
    %h = "tf.StatefulPartitionedCall"(%v) <{f = @conjure}> : (!var) -> !var
    %x = "tf.ReadVariableOp"(%h) : (!var) -> tensor<f32>
    tf_device.return
  }) : () -> ()
  return
}
// expected-error @below {{resource return value does not alias}}
func.func private @conjure(%v: !var) -> !var {
  // expected-note @below {{the handle is made here}}
  %h = "tf.Mystery"() : () -> !var
  return %h : !var
}

// -----

!var = tensor<!tf_type.resource<tensor<f32>>>
func.func @recursion(%v: !var) {
  "tf_device.cluster"() ({
    // expected-note @below {{the recursion is reached from here}}
    "tf.StatefulPartitionedCall"(%v) <{f = @forever}> : (!var) -> ()
    tf_device.return
  }) : () -> ()
  return
}
func.func private @forever(%v: !var) {
  %x = "tf.ReadVariableOp"(%v) : (!var) -> tensor<f32>
  // expected-error @below {{this call is recursive}}
  "tf.StatefulPartitionedCall"(%v) <{f = @forever}> : (!var) -> ()
  return
}

// -----

!var = tensor<!tf_type.resource<tensor<f32>>>
func.func @loop_yields_unknown_handle(%v: !var, %p: tensor<i1>) {
  "tf_device.cluster"() ({
    // expected-error @below {{Result #0 is not tied to arg #0 of the body: it may be a handle that is made inside}}
    %last = "tf.WhileRegion"(%v) <{is_stateless = false}> ({
    ^bb0(%current: !var):
      "tf.Yield"(%p) : (tensor<i1>) -> ()
    }, {
    ^bb0(%current: !var):
      // expected-note @below {{the handle is made here}}
      %other = "tf.Mystery"() : () -> !var
      "tf.Yield"(%other) : (!var) -> ()
    }) : (!var) -> !var
    tf_device.return
  }) : () -> ()
  return
}

// -----

!var = tensor<!tf_type.resource<tensor<f32>>>
func.func @branch_function_returns_unknown_handle(%v: !var, %p: tensor<i1>) {
  "tf_device.cluster"() ({
    // expected-error @below {{result #0 not tied to function argument for branch @conjure}}
    %h = "tf.If"(%p, %v) <{then_branch = @keep, else_branch = @conjure, is_stateless = false}> : (tensor<i1>, !var) -> !var
    tf_device.return
  }) : () -> ()
  return
}
func.func private @keep(%v: !var) -> !var {
  return %v : !var
}
func.func private @conjure(%v: !var) -> !var {
  // expected-note @below {{the handle is made here}}
  %h = "tf.Mystery"() : () -> !var
  return %h : !var
}

// -----

!var = tensor<!tf_type.resource<tensor<f32>>>
func.func @handles_that_may_be_one_variable(%x: tensor<f32>) {
  // expected-error @below {{this keeps a variable from being lifted}}
  // expected-note @below {{the variable's handle comes from here}}
  %a = "tf.Mystery"() : () -> !var
  // expected-note @below {{this handle may refer to the same variable}}
  %b = "tf.VarHandleOp"() <{shared_name = "b"}> : () -> !var
  "tf_device.cluster"() ({
    "tf.AssignVariableOp"(%a, %x) : (!var, tensor<f32>) -> ()
    %y = "tf.ReadVariableOp"(%b) : (!var) -> tensor<f32>
    tf_device.return
  }) : () -> ()
  return
}

// -----

!var = tensor<!tf_type.resource<tensor<f32>>>
// expected-note @below {{the variable's handle comes from here}}
func.func @callee_without_a_body(%v: !var) {
  "tf_device.cluster"() ({
    // expected-note @below {{it is reached through this call}}
    "tf.StatefulPartitionedCall"(%v) <{f = @declared}> : (!var) -> ()
    tf_device.return
  }) : () -> ()
  return
}
// expected-error @below {{this keeps a variable from being lifted}}
func.func private @declared(!var)

// -----

!var = tensor<!tf_type.resource<tensor<f32>>>
func.func @chosen_handle_goes_to_a_callee_without_a_body(%a: !var, %b: !var, %p: tensor<i1>) {
  "tf_device.cluster"() ({
    %chosen = "tf.IfRegion"(%p) <{is_stateless = true}> ({
      "tf.Yield"(%a) : (!var) -> ()
    }, {
      "tf.Yield"(%b) : (!var) -> ()
    }) : (tensor<i1>) -> !var
    // expected-error @below {{the function 'declared' needs a body of one block}}
    "tf.StatefulPartitionedCall"(%chosen) <{f = @declared}> : (!var) -> ()
    tf_device.return
  }) : () -> ()
  return
}
// expected-note @below {{the function is declared here}}
func.func private @declared(!var)

// -----

!var = tensor<!tf_type.resource<tensor<f32>>>
// expected-note @below {{its handle comes from here}}
func.func @access_in_a_graph(%v: !var) {
  "tf_device.cluster"() ({
    tf_executor.graph {
      // expected-error @below {{this resource is made or used in a way that cannot be lifted}}
      %x, %read = tf_executor.island wraps "tf.ReadVariableOp"(%v) : (!var) -> tensor<f32>
      tf_executor.fetch %read : !tf_executor.control
    }
    tf_device.return
  }) : () -> ()
  return
}

// -----

!var = tensor<!tf_type.resource<tensor<f32>>>
// expected-note @below {{the variable's handle comes from here}}
func.func @obstacle_two_calls_deep(%v: !var) {
  "tf_device.cluster"() ({
    // expected-note @below {{it is reached through this call}}
    "tf.StatefulPartitionedCall"(%v) <{f = @outer}> : (!var) -> ()
    tf_device.return
  }) : () -> ()
  return
}
func.func private @outer(%v: !var) {
  // expected-note @below {{it is reached through this call}}
  "tf.StatefulPartitionedCall"(%v) <{f = @inner}> : (!var) -> ()
  return
}
func.func private @inner(%v: !var) {
  // expected-error @below {{this keeps a variable from being lifted}}
  "tf.Mystery"(%v) : (!var) -> ()
  return
}
