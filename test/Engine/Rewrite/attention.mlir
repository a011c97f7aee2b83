// RUN: statelift-opt %s --split-input-file --statelift-engine-prepare | FileCheck %s

!q = tensor<16x8xf32>
!k = tensor<32x8xf32>
!scores = tensor<16x32xf32>
!row = tensor<16xf32>
!one = tensor<f32>
// Two products, and the bias and softmax between them, become one op. Its lanes run along the
// queries, so it takes the bias transposed.
// CHECK-LABEL: func @main
// CHECK:         %[[BIAS:.*]] = stablehlo.transpose
// CHECK-NEXT:    %[[Y:.*]] = library.attend %arg0, %arg1, %arg2, %[[BIAS]]
// CHECK-SAME:      sizes = array<i64: 16, 32, 8, 8>
// CHECK-SAME:      steps = ["add", "softmax"]
// CHECK-NEXT:    return %[[Y]]
func.func @main(%q: !q, %k: !k, %v: !k, %bias: !scores) -> !q {
  %products = "stablehlo.dot_general"(%q, %k) {dot_dimension_numbers = #stablehlo.dot<
      lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1]>} : (!q, !k) -> !scores
  %scores = stablehlo.add %products, %bias : !scores
  %lowest = stablehlo.constant dense<0xFF800000> : !one
  %max = "stablehlo.reduce"(%scores, %lowest) <{dimensions = array<i64: 1>}> ({
  ^bb0(%a: !one, %b: !one):
    %c = stablehlo.maximum %a, %b : !one
    stablehlo.return %c : !one
  }) : (!scores, !one) -> !row
  %maxima = stablehlo.broadcast_in_dim %max, dims = [0] : (!row) -> !scores
  %shifted = stablehlo.subtract %scores, %maxima : !scores
  %powers = stablehlo.exponential %shifted : !scores
  %zero = stablehlo.constant dense<0.0> : !one
  %sum = "stablehlo.reduce"(%powers, %zero) <{dimensions = array<i64: 1>}> ({
  ^bb0(%a: !one, %b: !one):
    %c = stablehlo.add %a, %b : !one
    stablehlo.return %c : !one
  }) : (!scores, !one) -> !row
  %sums = stablehlo.broadcast_in_dim %sum, dims = [0] : (!row) -> !scores
  %weights = stablehlo.divide %powers, %sums : !scores
  %y = "stablehlo.dot_general"(%weights, %v) {dot_dimension_numbers = #stablehlo.dot<
      lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>} : (!scores, !k) -> !q
  return %y : !q
}

// -----

!q = tensor<16x8xf32>
!k = tensor<32x8xf32>
!scores = tensor<16x32xf32>
!row = tensor<16xf32>
!one = tensor<f32>
// The kernel never holds all the weights, so it is not used where they are wanted.
// CHECK-LABEL: func @main
// CHECK-NOT:     library.attend
// CHECK:         stablehlo.exponential
func.func @main(%q: !q, %k: !k, %v: !k, %bias: !scores) -> (!q, !scores) {
  %products = "stablehlo.dot_general"(%q, %k) {dot_dimension_numbers = #stablehlo.dot<
      lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1]>} : (!q, !k) -> !scores
  %scores = stablehlo.add %products, %bias : !scores
  %lowest = stablehlo.constant dense<0xFF800000> : !one
  %max = "stablehlo.reduce"(%scores, %lowest) <{dimensions = array<i64: 1>}> ({
  ^bb0(%a: !one, %b: !one):
    %c = stablehlo.maximum %a, %b : !one
    stablehlo.return %c : !one
  }) : (!scores, !one) -> !row
  %maxima = stablehlo.broadcast_in_dim %max, dims = [0] : (!row) -> !scores
  %shifted = stablehlo.subtract %scores, %maxima : !scores
  %powers = stablehlo.exponential %shifted : !scores
  %zero = stablehlo.constant dense<0.0> : !one
  %sum = "stablehlo.reduce"(%powers, %zero) <{dimensions = array<i64: 1>}> ({
  ^bb0(%a: !one, %b: !one):
    %c = stablehlo.add %a, %b : !one
    stablehlo.return %c : !one
  }) : (!scores, !one) -> !row
  %sums = stablehlo.broadcast_in_dim %sum, dims = [0] : (!row) -> !scores
  %weights = stablehlo.divide %powers, %sums : !scores
  %y = "stablehlo.dot_general"(%weights, %v) {dot_dimension_numbers = #stablehlo.dot<
      lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>} : (!scores, !k) -> !q
  return %y, %weights : !q, !scores
}
