// RUN: statelift-opt %s --split-input-file --statelift-engine-prepare | FileCheck %s

#dims = #stablehlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>
!x = tensor<1x256xf32>
!w = tensor<256x256xf32>
// A weight with a scale for each channel is read as it is stored, even by one row.
// CHECK-LABEL: func @main
// CHECK-NEXT:    library.contract %arg0, %arg1, %arg2 {{.*}} widening = "scale"
func.func @main(%x: !x, %q: tensor<256x256xi8> {library.unwritten}, %s: tensor<256xf32>) -> !x {
  %0 = "stablehlo.convert"(%q) : (tensor<256x256xi8>) -> !w
  %1 = "stablehlo.broadcast_in_dim"(%s) {broadcast_dimensions = array<i64: 1>} : (tensor<256xf32>) -> !w
  %2 = "stablehlo.multiply"(%0, %1) : (!w, !w) -> !w
  %3 = "stablehlo.dot_general"(%x, %2) {dot_dimension_numbers = #dims} : (!x, !w) -> !x
  return %3 : !x
}

// -----

#dims = #stablehlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>
!x = tensor<1x256xf32>
!w = tensor<256x256xf32>
// The kernel has no scale for each term, so one row stays with the loops, which fuse it.
// CHECK-LABEL: func @main
// CHECK-NOT:     library.contract
func.func @main(%x: !x, %q: tensor<256x256xi8> {library.unwritten}, %s: tensor<256xf32>) -> !x {
  %0 = "stablehlo.convert"(%q) : (tensor<256x256xi8>) -> !w
  %1 = "stablehlo.broadcast_in_dim"(%s) {broadcast_dimensions = array<i64: 0>} : (tensor<256xf32>) -> !w
  %2 = "stablehlo.multiply"(%0, %1) : (!w, !w) -> !w
  %3 = "stablehlo.dot_general"(%x, %2) {dot_dimension_numbers = #dims} : (!x, !w) -> !x
  return %3 : !x
}

// -----

#dims = #stablehlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>
!x = tensor<8x256xf32>
!w = tensor<256x256xf32>
// Where rounding is allowed, a weight is rounded once.
// CHECK-LABEL: func @main
// CHECK-NEXT:    %[[W:.*]] = library.derive
// CHECK:         library.contract %arg0, %[[W]] {{.*}} widening = "none"} : ({{.*}}xbf16>)
func.func @main(%x: !x, %w: !w {library.unwritten}) -> !x attributes {library.bfloat16} {
  %0 = "stablehlo.dot_general"(%x, %w) {dot_dimension_numbers = #dims} : (!x, !w) -> !x
  return %0 : !x
}
