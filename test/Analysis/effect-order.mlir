// RUN: statelift-opt %s --tf-test-side-effect-analysis --verify-diagnostics

!f32 = tensor<f32>
!var = tensor<!tf_type.resource<tensor<f32>>>

// expected-remark @below {{ID: 4}}
func.func @call_has_only_the_effects_of_its_callee(%a: !var, %b: !var, %x: !f32) {
  // expected-remark @below {{ID: 0}}
  // expected-remark @below {{Successors: {2}}}
  "tf.StatefulPartitionedCall"(%a, %b, %x) <{f = @store_first}> : (!var, !var, !f32) -> ()
  // expected-remark @below {{ID: 1}}
  %untouched = "tf.ReadVariableOp"(%b) : (!var) -> !f32
  // expected-remark @below {{ID: 2}}
  // expected-remark @below {{Predecessors: {0}}}
  %stored = "tf.ReadVariableOp"(%a) : (!var) -> !f32
  // expected-remark @below {{ID: 3}}
  // expected-remark @below {{Sinks: {1,2}}}
  return
}

// expected-remark @below {{ID: 2}}
func.func private @store_first(%a: !var, %b: !var, %x: !f32) {
  // expected-remark @below {{ID: 0}}
  "tf.AssignVariableOp"(%a, %x) : (!var, !f32) -> ()
  // expected-remark @below {{ID: 1}}
  // expected-remark @below {{Sinks: {0}}}
  return
}
