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

// -----

func.func @too_many_types(%x: tensor<f32>) {
  // expected-error @below {{has the wrong arity}}
  %0 = stablehlo.negate %x : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @channels_first(%x: tensor<1x4x2xf32>, %w: tensor<2x2x1xf32>) {
  // expected-error @below {{the layout must be like}}
  %0 = "stablehlo.convolution"(%x, %w) <{batch_group_count = 1 : i64, dimension_numbers = #stablehlo.conv<[b, f, 0]x[0, i, o]->[b, f, 0]>, feature_group_count = 1 : i64, lhs_dilation = array<i64: 1>, padding = dense<0> : tensor<1x2xi64>, rhs_dilation = array<i64: 1>, window_strides = array<i64: 1>}> : (tensor<1x4x2xf32>, tensor<2x2x1xf32>) -> tensor<1x3x1xf32>
  return
}

// -----

func.func @descending_sort(%x: tensor<4xi32>) {
  // expected-error @below {{can only compare its first input by LT}}
  %0 = "stablehlo.sort"(%x) <{dimension = 0 : i64, is_stable = true}> ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %less = stablehlo.compare GT, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  }) : (tensor<4xi32>) -> tensor<4xi32>
  return
}

// -----

func.func @loop_that_changes_a_type(%p: tensor<i1>) {
  // expected-error @below {{needs its results to have the types of its operands}}
  %0 = "stablehlo.while"(%p) ({
  ^bb0(%go: tensor<i1>):
    stablehlo.return %go : tensor<i1>
  }, {
  ^bb0(%go: tensor<i1>):
    stablehlo.return %go : tensor<i1>
  }) : (tensor<i1>) -> tensor<f32>
  return
}

// -----

func.func @condition_that_gives_a_float(%x: tensor<f32>) {
  // expected-error @below {{needs region #0 to have the type '(tensor<f32>) -> tensor<i1>'}}
  %0 = stablehlo.while(%y = %x) : tensor<f32>
  cond {
    stablehlo.return %y : tensor<f32>
  } do {
    stablehlo.return %y : tensor<f32>
  }
  return
}

// -----

func.func @combiner_that_moves_elements(%x: tensor<4xf32>, %zero: tensor<f32>) {
  %0 = "stablehlo.reduce"(%x, %zero) <{dimensions = array<i64: 0>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    // expected-error @below {{is not arithmetic on scalars}}
    %same = stablehlo.reshape %a : (tensor<f32>) -> tensor<f32>
    stablehlo.return %same : tensor<f32>
  }) : (tensor<4xf32>, tensor<f32>) -> tensor<f32>
  return
}
