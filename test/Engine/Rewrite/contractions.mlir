// RUN: statelift-opt %s --split-input-file --statelift-engine-prepare | FileCheck %s
// RUN: statelift-opt %s --split-input-file --statelift-engine-prepare --statelift-engine-to-loops

// A small product stays with the generated loops.
// CHECK-LABEL: func @main
// CHECK-NEXT:    stablehlo.dot_general
!x = tensor<4x4xf32>
func.func @main(%x: !x) -> !x {
  %0 = "stablehlo.dot_general"(%x, %x) {dot_dimension_numbers = #stablehlo.dot<
      lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>} : (!x, !x) -> !x
  return %0 : !x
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

// -----

// One layer of a stacked weight is read where it lies, so that it is packed without a copy.
// A slice of any other argument is copied.
// CHECK-LABEL: func @main
// CHECK:         library.contract %arg0, %arg1 {{.*}}start[0, 1024, 0]
// CHECK:         %[[SLICE:.*]] = "stablehlo.slice"(%arg2)
// CHECK:         library.contract %{{.*}}, %[[SLICE]]
!x = tensor<32x32xf32>
!stack = tensor<64x32xf32>
func.func @main(%x: !x, %weight: !stack {library.unwritten}, %input: !stack) -> !x {
  %a = "stablehlo.slice"(%weight) <{start_indices = array<i64: 32, 0>,
      limit_indices = array<i64: 64, 32>, strides = array<i64: 1, 1>}>
      : (!stack) -> !x
  %0 = "stablehlo.dot_general"(%x, %a) {dot_dimension_numbers = #stablehlo.dot<
      lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>} : (!x, !x) -> !x
  %b = "stablehlo.slice"(%input) <{start_indices = array<i64: 32, 0>,
      limit_indices = array<i64: 64, 32>, strides = array<i64: 1, 1>}>
      : (!stack) -> !x
  %1 = "stablehlo.dot_general"(%0, %b) {dot_dimension_numbers = #stablehlo.dot<
      lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>} : (!x, !x) -> !x
  return %1 : !x
}

// -----

// An operand that a loop reads transposed is transposed once, ahead of the loop.
// CHECK-LABEL: func @main
// CHECK-NEXT:    %[[TURNED:.*]] = stablehlo.transpose %arg1
// CHECK:         } do {
// CHECK-NEXT:      library.contract %{{.*}}, %[[TURNED]]
!v = tensor<32x32xf32>
func.func @main(%x: !v, %w: !v, %go: tensor<i1>) -> !v {
  %r = stablehlo.while(%v = %x) : !v
  cond {
    stablehlo.return %go : tensor<i1>
  } do {
    %next = "stablehlo.dot_general"(%v, %w) {dot_dimension_numbers = #stablehlo.dot<
        lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1]>} : (!v, !v) -> !v
    stablehlo.return %next : !v
  }
  return %r : !v
}
