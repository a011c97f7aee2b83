// RUN: statelift-opt %s --tf-test-resource-alias-analysis --verify-diagnostics

!var = tensor<!tf_type.resource<tensor<f32>>>

// expected-remark-re @below {{Arg #0, ID 1 : 0, 1{{$}}}}
// expected-remark-re @below {{Arg #1, ID 2 : 2{{$}}}}
func.func @identity_aliases_only_its_operand(%a: !var, %b: !var) {
  // expected-remark-re @below {{Result #0, ID 0 : 0, 1{{$}}}}
  %same = "tf.Identity"(%a) : (!var) -> !var
  return
}

// expected-remark-re @below {{Arg #0, ID 1 : 0, 1{{$}}}}
// expected-remark-re @below {{Arg #1, ID 2 : 0, 2{{$}}}}
func.func @choice_aliases_both_candidates(%a: !var, %b: !var, %p: tensor<i1>) {
  // expected-remark-re @below {{Result #0, ID 0 : 0, 1, 2{{$}}}}
  %chosen = "tf.IfRegion"(%p) <{is_stateless = true}> ({
    "tf.Yield"(%a) : (!var) -> ()
  }, {
    "tf.Yield"(%b) : (!var) -> ()
  }) : (tensor<i1>) -> !var
  return
}

// expected-remark-re @below {{Arg #0, ID 1 : 0, 1{{$}}}}
func.func @unknown_handle_aliases_everything(%a: !var) {
  // expected-remark @below {{Result #0, ID 0 : Unknown}}
  %any = "tf.Mystery"() : () -> !var
  return
}
