// RUN: statelift-opt %s --split-input-file --statelift-engine-prepare | FileCheck %s

// Equal ops are merged.
// CHECK-LABEL: func @main
// CHECK-NEXT:    %[[Y:.*]] = stablehlo.tanh %arg0
// CHECK-NEXT:    stablehlo.add %[[Y]], %[[Y]]
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %a = stablehlo.tanh %x : tensor<4xf32>
  %b = stablehlo.tanh %x : tensor<4xf32>
  %sum = stablehlo.add %a, %b : tensor<4xf32>
  return %sum : tensor<4xf32>
}

// -----

// A check comes before an update, so that a failed call changes nothing.
// CHECK-LABEL: func @main
// CHECK-NEXT:    statelift.check
// CHECK-NEXT:    stablehlo.negate
func.func @main(%v: tensor<4xf32> {tf.aliasing_output = 0 : i64}, %ok: tensor<i1>) -> tensor<4xf32> {
  %new = stablehlo.negate %v : tensor<4xf32>
  statelift.check %ok, "not ok" : tensor<i1>
  return %new : tensor<4xf32>
}

// -----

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
