// RUN: statelift-opt %s --split-input-file --verify-diagnostics

func.func @branch_of_another_type(%i: tensor<i32>) {
  // expected-error @below {{needs region #0 to have the type}}
  %0 = "stablehlo.case"(%i) ({
    stablehlo.return %i : tensor<i32>
  }) : (tensor<i32>) -> tensor<f32>
  return
}

// -----

func.func @no_branches(%i: tensor<i32>) {
  // expected-error @below {{needs at least one branch}}
  "stablehlo.case"(%i) : (tensor<i32>) -> ()
  return
}
