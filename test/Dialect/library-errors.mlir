// RUN: statelift-opt %s --split-input-file --verify-diagnostics

func.func @results_are_what_the_body_returns(%x: tensor<f32>) {
  // expected-error @below {{must have the types that its body returns}}
  %0 = library.derive {
    stablehlo.return %x : tensor<f32>
  } : tensor<i32>
  return
}

// -----

func.func @derivations_do_not_nest(%x: tensor<f32>) {
  %0 = library.derive {
    // expected-error @below {{may not be within a loop or another derivation}}
    %1 = library.derive {
      stablehlo.return %x : tensor<f32>
    } : tensor<f32>
    stablehlo.return %1 : tensor<f32>
  } : tensor<f32>
  return
}
