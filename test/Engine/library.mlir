// RUN: statelift-opt %s --split-input-file --statelift-engine-prepare | FileCheck %s
// RUN: statelift-opt %s --split-input-file --statelift-engine-prepare --statelift-engine-to-loops

!x = tensor<32x16xf32>
!y = tensor<32x24xf32>
// A transpose, a bias, a residual and a ReLU all go into the call.
// CHECK-LABEL: func @main
// CHECK-NEXT:    %[[Y:.*]] = library.contract %arg0, %arg1, %arg2, %arg3
// CHECK-SAME:      sizes[32, 24, 16] lhs[16, 0, 1] rhs[0, 16, 1] out[24, 1, 0]
// CHECK-SAME:      steps = ["shift", "add", "at_least"]
// CHECK-NEXT:    return %[[Y]]
func.func @main(%x: !x, %w: tensor<24x16xf32>, %bias: tensor<24xf32>, %residual: !y) -> !y {
  %turned = stablehlo.transpose %w, dims = [1, 0] : (tensor<24x16xf32>) -> tensor<16x24xf32>
  %0 = "stablehlo.dot_general"(%x, %turned) {dot_dimension_numbers = #stablehlo.dot<
      lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>
  } : (!x, tensor<16x24xf32>) -> !y
  %rows = stablehlo.broadcast_in_dim %bias, dims = [1] : (tensor<24xf32>) -> !y
  %1 = stablehlo.add %0, %rows : !y
  %2 = stablehlo.add %residual, %1 : !y
  %zero = stablehlo.constant dense<0.0> : !y
  %3 = stablehlo.maximum %2, %zero : !y
  return %3 : !y
}

// -----

!x = tensor<32x32xf32>
// A value that is needed elsewhere ends the epilogue.
// CHECK-LABEL: func @main
// CHECK-NEXT:    library.contract {{.*}} steps = []
// CHECK-NEXT:    stablehlo.add
func.func @main(%x: !x) -> (!x, !x) {
  %0 = "stablehlo.dot_general"(%x, %x) {dot_dimension_numbers = #stablehlo.dot<
      lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>} : (!x, !x) -> !x
  %1 = stablehlo.add %0, %x : !x
  return %0, %1 : !x, !x
}

// -----

!x = tensor<1x20x16xf32>
!y = tensor<1x40x16xf32>
// A dilated input is never written out. Even and odd results take different taps, and
// both go straight into the padded result.
// CHECK-LABEL: func @main
// CHECK:         stablehlo.pad {{.*}} interior = [0, 0]
// CHECK-NEXT:    %[[Y:.*]] = library.contract
// CHECK-SAME:      start[0, 0, 16] sizes[1, 1, 16, 16, 20, 2]
// CHECK-SAME:      start[16, 256, 32] sizes[1, 1, 16, 16, 20, 1]
// CHECK-NEXT:    return %[[Y]]
func.func @main(%x: !x, %w: tensor<3x16x16xf32>) -> tensor<1x42x16xf32> {
  %0 = "stablehlo.convolution"(%x, %w) {
    dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>,
    window_strides = array<i64: 1>, padding = dense<[[2, 1]]> : tensor<1x2xi64>,
    lhs_dilation = array<i64: 2>, rhs_dilation = array<i64: 1>,
    feature_group_count = 1 : i64, batch_group_count = 1 : i64
  } : (!x, tensor<3x16x16xf32>) -> !y
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %0, %zero, low = [0, 1, 0], high = [0, 1, 0], interior = [0, 0, 0]
      : (!y, tensor<f32>) -> tensor<1x42x16xf32>
  return %1 : tensor<1x42x16xf32>
}
