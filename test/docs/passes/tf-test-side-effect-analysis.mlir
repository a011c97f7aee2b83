// RUN: statelift-opt %s --tf-test-side-effect-analysis --verify-diagnostics

!var = tensor<!tf_type.resource<tensor<f32>>>

// expected-remark @below {{ID: 4}}
func.func @write_follows_both_reads(%v: !var) {
  // expected-remark @below {{ID: 0}}
  // expected-remark @below {{Successors: {2}}}
  %x = "tf.ReadVariableOp"(%v) : (!var) -> tensor<f32>
  // expected-remark @below {{ID: 1}}
  // expected-remark @below {{Successors: {2}}}
  %y = "tf.ReadVariableOp"(%v) : (!var) -> tensor<f32>
  // expected-remark @below {{ID: 2}}
  // expected-remark @below {{Predecessors: {0,1}}}
  "tf.AssignVariableOp"(%v, %y) : (!var, tensor<f32>) -> ()
  // expected-remark @below {{ID: 3}}
  // expected-remark @below {{Sinks: {2}}}
  return
}
