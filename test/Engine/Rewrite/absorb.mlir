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

// A bound that is NaN is no clamp, and stays an op.
// CHECK-LABEL: func @main
// CHECK:         library.contract {{.*}} steps = []
// CHECK:         stablehlo.maximum
!x = tensor<32x32xf32>
func.func @main(%x: !x) -> !x {
  %0 = "stablehlo.dot_general"(%x, %x) {dot_dimension_numbers = #stablehlo.dot<
      lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>} : (!x, !x) -> !x
  %nan = stablehlo.constant dense<0x7FC00000> : !x
  %1 = stablehlo.maximum %0, %nan : !x
  return %1 : !x
}
