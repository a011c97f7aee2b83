// RUN: statelift-opt %s --split-input-file --statelift-engine-prepare | FileCheck %s
// RUN: statelift-opt %s --split-input-file --statelift-engine-prepare --statelift-engine-to-loops

// An op that reads nothing of the loop's runs once, ahead of it. A check stays.
// CHECK-LABEL: func @main
// CHECK-NEXT:    stablehlo.tanh
// CHECK-NEXT:    stablehlo.while
// CHECK:         } do {
// CHECK-NEXT:      statelift.check
// CHECK-NEXT:      stablehlo.add
!v = tensor<8xf32>
func.func @main(%x: !v, %go: tensor<i1>, %ok: tensor<i1>) -> !v {
  %r = stablehlo.while(%v = %x) : !v
  cond {
    stablehlo.return %go : tensor<i1>
  } do {
    statelift.check %ok, "not ok" : tensor<i1>
    %step = stablehlo.tanh %x : !v
    %next = stablehlo.add %v, %step : !v
    stablehlo.return %next : !v
  }
  return %r : !v
}

// -----

// A stack that a loop fills with one row is that row. One that it leaves partly empty is not.
// CHECK-LABEL: func @main
// CHECK:         stablehlo.dynamic_update_slice {{.*}} -> tensor<4x8xf32>
// CHECK-NOT:     stablehlo.dynamic_update_slice
// CHECK:         return %arg0, %{{.*}}#2
!i = tensor<i32>
!row = tensor<1x8xf32>
!three = tensor<3x8xf32>
!four = tensor<4x8xf32>
func.func @main(%row: !row, %three: !three, %four: !four, %at: !i) -> (!row, !four) {
  %0 = stablehlo.constant dense<0> : !i
  %1 = stablehlo.constant dense<1> : !i
  %3 = stablehlo.constant dense<3> : !i
  %r:3 = stablehlo.while(%i = %0, %full = %three, %partial = %four) : !i, !three, !four
  cond {
    %more = stablehlo.compare LT, %i, %3 : (!i, !i) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %a = stablehlo.dynamic_update_slice %partial, %row, %i, %0 : (!four, !row, !i, !i) -> !four
    %b = stablehlo.dynamic_update_slice %full, %row, %i, %0 : (!three, !row, !i, !i) -> !three
    %next = stablehlo.add %i, %1 : !i
    stablehlo.return %next, %b, %a : !i, !three, !four
  }
  %read = "stablehlo.dynamic_slice"(%r#1, %at, %0) <{slice_sizes = array<i64: 1, 8>}>
      : (!three, !i, !i) -> !row
  return %read, %r#2 : !row, !four
}
