// RUN: statelift-opt %s --split-input-file --statelift-engine-prepare | FileCheck %s

!x = tensor<1x16x16x32xf32>
!w = tensor<3x3x32x32xf32>
// A 3x3 filter that the function does not write takes Winograd's method.
// CHECK-LABEL: func @main
// CHECK-NEXT:    %[[Y:.*]] = library.convolve "winograd"(%arg0) by %arg1
// CHECK-NEXT:    return %[[Y]]
func.func @main(%x: !x, %w: !w {library.unwritten}) -> !x {
  %0 = "stablehlo.convolution"(%x, %w) {
    dimension_numbers = #stablehlo.conv<[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]>,
    window_strides = array<i64: 1, 1>, padding = dense<1> : tensor<2x2xi64>,
    lhs_dilation = array<i64: 1, 1>, rhs_dilation = array<i64: 1, 1>,
    feature_group_count = 1 : i64, batch_group_count = 1 : i64
  } : (!x, !w) -> !x
  return %0 : !x
}

// -----

!x = tensor<1x16x16x32xf32>
!w = tensor<3x3x32x32xf32>
// Any other filter may be in training, and is summed plainly.
// CHECK-LABEL: func @main
// CHECK-NOT:     library.convolve
// CHECK:         library.contract
func.func @main(%x: !x, %w: !w) -> !x {
  %0 = "stablehlo.convolution"(%x, %w) {
    dimension_numbers = #stablehlo.conv<[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]>,
    window_strides = array<i64: 1, 1>, padding = dense<1> : tensor<2x2xi64>,
    lhs_dilation = array<i64: 1, 1>, rhs_dilation = array<i64: 1, 1>,
    feature_group_count = 1 : i64, batch_group_count = 1 : i64
  } : (!x, !w) -> !x
  return %0 : !x
}

// -----

!x = tensor<1x16x16x32xf32>
!padded = tensor<1x18x19x32xf32>
!y = tensor<1x16x17x32xf32>
!w = tensor<3x3x1x32xf32>
// A depthwise convolution pads as it reads, and takes over the step after it.
// CHECK-LABEL: func @main
// CHECK-NEXT:    %[[Y:.*]] = library.convolve "depthwise"(%arg0) by %arg1 with %arg2
// CHECK-SAME:      low = array<i64: 1, 2>
// CHECK-SAME:      steps = ["add"]
// CHECK-NEXT:    return %[[Y]]
func.func @main(%x: !x, %w: !w, %residual: !y) -> !y {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %0 = stablehlo.pad %x, %zero, low = [0, 1, 2, 0], high = [0, 1, 1, 0], interior = [0, 0, 0, 0]
      : (!x, tensor<f32>) -> !padded
  %1 = "stablehlo.convolution"(%0, %w) {
    dimension_numbers = #stablehlo.conv<[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]>,
    window_strides = array<i64: 1, 1>, padding = dense<0> : tensor<2x2xi64>,
    lhs_dilation = array<i64: 1, 1>, rhs_dilation = array<i64: 1, 1>,
    feature_group_count = 32 : i64, batch_group_count = 1 : i64
  } : (!padded, !w) -> !y
  %2 = stablehlo.add %1, %residual : !y
  return %2 : !y
}
