// RUN: statelift-opt %s --split-input-file --verify-diagnostics

func.func @undefined_callee() {
  // expected-error @below {{refers to an undefined function @missing}}
  "tf.PartitionedCall"() <{f = @missing}> : () -> ()
  return
}

// -----

func.func @too_few_arguments() {
  // expected-error @below {{needs 0 values as the arguments of @f, but there are 1}}
  "tf.PartitionedCall"() <{f = @f}> : () -> ()
  return
}
// expected-note @below {{the function is declared here}}
func.func private @f(tensor<f32>)

// -----

func.func @branch_of_another_type(%i: tensor<i32>) {
  // expected-error @below {{as #0 of a branch's results}}
  %0 = "tf.CaseRegion"(%i) <{is_stateless = true}> ({
    "tf.Yield"(%i) : (tensor<i32>) -> ()
  }) : (tensor<i32>) -> tensor<f32>
  return
}

// -----

func.func @no_branches(%i: tensor<i32>) {
  // expected-error @below {{needs at least one branch}}
  "tf.CaseRegion"(%i) <{is_stateless = true}> : (tensor<i32>) -> ()
  return
}

// -----

func.func @condition_without_a_predicate() {
  // expected-error @below {{needs its condition to give one predicate}}
  "tf.While"() <{cond = @f, body = @f, is_stateless = true}> : () -> ()
  return
}
func.func private @f()

// -----

func.func @condition_yields_another_value(%p: tensor<i1>) {
  // expected-error @below {{may yield only the condition's own arguments}}
  "tf.WhileRegion"() <{is_stateless = true}> ({
    "tf.Yield"(%p, %p) : (tensor<i1>, tensor<i1>) -> ()
  }, {
    "tf.Yield"() : () -> ()
  }) : () -> ()
  return
}

// -----

func.func @read_of_no_handle(%x: tensor<f32>) {
  // expected-error @below {{must be resource handle}}
  %0 = "tf.ReadVariableOp"(%x) : (tensor<f32>) -> tensor<f32>
  return
}
