// RUN: statelift-opt %s --split-input-file --statelift-engine-prepare | FileCheck %s

!x = tensor<8x4xf32>
!row = tensor<1x4xf32>
// Only the row that is read is computed.
// CHECK-LABEL: func @main
// CHECK-NEXT:    %[[ROW:.*]] = "stablehlo.slice"(%arg0) {{.*}} start_indices = array<i64: 7, 0>
// CHECK-NEXT:    %[[Y:.*]] = "stablehlo.dot_general"(%[[ROW]], %arg1)
// CHECK-NEXT:    stablehlo.tanh %[[Y]] : tensor<1x4xf32>
func.func @main(%x: !x, %w: tensor<4x4xf32>) -> !row {
  %0 = "stablehlo.dot_general"(%x, %w) {dot_dimension_numbers = #stablehlo.dot<
      lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>} : (!x, tensor<4x4xf32>) -> !x
  %1 = stablehlo.tanh %0 : !x
  %2 = "stablehlo.slice"(%1) {start_indices = array<i64: 7, 0>, limit_indices = array<i64: 8, 4>,
                              strides = array<i64: 1, 1>} : (!x) -> !row
  return %2 : !row
}

// -----

!x = tensor<8x4xf32>
!row = tensor<1x4xf32>
// A value with a use that reads more is computed once, as a whole.
// CHECK-LABEL: func @main
// CHECK-NEXT:    %[[Y:.*]] = stablehlo.tanh %arg0
// CHECK-NEXT:    "stablehlo.slice"(%[[Y]])
// CHECK-NEXT:    return
func.func @main(%x: !x) -> (!x, !row) {
  %0 = stablehlo.tanh %x : !x
  %1 = "stablehlo.slice"(%0) {start_indices = array<i64: 7, 0>, limit_indices = array<i64: 8, 4>,
                              strides = array<i64: 1, 1>} : (!x) -> !row
  return %0, %1 : !x, !row
}

// -----

!x = tensor<1x8x2xf32>
!y = tensor<1x4x2xf32>
// A strided convolution with a filter of one tap reads every other pixel.
// CHECK-LABEL: func @main
// CHECK-NEXT:    %[[EVEN:.*]] = "stablehlo.slice"(%arg0) {{.*}} strides = array<i64: 1, 2, 1>
// CHECK-NEXT:    %[[Y:.*]] = stablehlo.tanh %[[EVEN]]
// CHECK-NEXT:    "stablehlo.convolution"(%[[Y]], %arg1) {{.*}} window_strides = array<i64: 1>
func.func @main(%x: !x, %w: tensor<1x2x2xf32>) -> !y {
  %0 = stablehlo.tanh %x : !x
  %1 = "stablehlo.convolution"(%0, %w) {
    dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>,
    window_strides = array<i64: 2>, padding = dense<0> : tensor<1x2xi64>,
    lhs_dilation = array<i64: 1>, rhs_dilation = array<i64: 1>,
    feature_group_count = 1 : i64, batch_group_count = 1 : i64
  } : (!x, tensor<1x2x2xf32>) -> !y
  return %1 : !y
}
