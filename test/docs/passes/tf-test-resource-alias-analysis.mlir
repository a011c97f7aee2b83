// RUN: statelift-opt %s --tf-test-resource-alias-analysis --verify-diagnostics

!var = tensor<!tf_type.resource<tensor<f32>>>

func.func @names_tell_variables_apart() {
  // expected-remark-re @below {{ID 0 : 0, 2{{$}}}}
  %a = "tf.VarHandleOp"() <{shared_name = "kernel"}> : () -> !var
  // expected-remark-re @below {{ID 1 : 1{{$}}}}
  %b = "tf.VarHandleOp"() <{shared_name = "bias"}> : () -> !var
  // expected-remark-re @below {{ID 2 : 0, 2{{$}}}}
  %c = "tf.VarHandleOp"() <{shared_name = "kernel"}> : () -> !var
  return
}
