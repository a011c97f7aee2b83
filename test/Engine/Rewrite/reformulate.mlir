// RUN: statelift-opt %s --split-input-file --statelift-engine-prepare | FileCheck %s
// RUN: statelift-opt %s --split-input-file --statelift-engine-prepare --statelift-engine-to-loops

// A function of a broadcast is computed before it is broadcast.
// CHECK-LABEL: func @main
// CHECK:         %[[SMALL:.*]] = stablehlo.tanh {{.*}} : tensor<1x64xf32>
// CHECK-NEXT:    stablehlo.broadcast_in_dim %[[SMALL]]
func.func @main(%x: tensor<64xf32>) -> tensor<100x64xf32> {
  %rows = stablehlo.broadcast_in_dim %x, dims = [1] : (tensor<64xf32>) -> tensor<100x64xf32>
  %y = stablehlo.tanh %rows : tensor<100x64xf32>
  return %y : tensor<100x64xf32>
}

// -----

// A long sum is done in parts, which threads can take.
// CHECK-LABEL: func @main
// CHECK:         (tensor<16x6250xf32>, tensor<f32>) -> tensor<16xf32>
// CHECK:         (tensor<16xf32>, tensor<f32>) -> tensor<f32>
func.func @main(%x: tensor<100000xf32>) -> tensor<f32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sum = "stablehlo.reduce"(%x, %zero) <{dimensions = array<i64: 0>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %c : tensor<f32>
  }) : (tensor<100000xf32>, tensor<f32>) -> tensor<f32>
  return %sum : tensor<f32>
}

// -----

// A vector times a large matrix takes 16 rows at a time, and then sums the parts.
// CHECK-LABEL: func @main
// CHECK:         dot_general{{.*}} (tensor<16x16xf32>, tensor<16x16x512xf32>) -> tensor<16x512xf32>
// CHECK:         (tensor<16x512xf32>, tensor<f32>) -> tensor<512xf32>
!x = tensor<256xf32>
!w = tensor<256x512xf32>
!y = tensor<512xf32>
func.func @main(%x: !x, %w: !w) -> !y {
  %y = "stablehlo.dot_general"(%x, %w) {dot_dimension_numbers = #stablehlo.dot<
      lhs_contracting_dimensions = [0], rhs_contracting_dimensions = [0]>} : (!x, !w) -> !y
  return %y : !y
}
