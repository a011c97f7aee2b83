// RUN: statelift-opt %s --split-input-file --statelift-engine-derive | FileCheck %s
// RUN: statelift-opt %s --split-input-file --statelift-engine-prepare --statelift-engine-to-loops

// Work on unwritten variables is set apart. Results that share work are derived together,
// and an unrelated one on its own, so that a write invalidates only what it must.
// CHECK-LABEL: func @main
// CHECK-NEXT:    %[[NORM:.*]]:2 = library.derive {
// CHECK-NEXT:      %[[SCALE:.*]] = stablehlo.rsqrt %arg1
// CHECK-NEXT:      %[[SHIFT:.*]] = stablehlo.multiply %[[SCALE]], %arg2
// CHECK-NEXT:      stablehlo.return %[[SCALE]], %[[SHIFT]]
// CHECK:         %[[GATE:.*]] = library.derive {
// CHECK-NEXT:      stablehlo.tanh %arg2
// CHECK:         stablehlo.multiply %arg0, %[[NORM]]#0
// CHECK-NEXT:    stablehlo.subtract %{{.*}}, %[[NORM]]#1
// CHECK-NEXT:    stablehlo.multiply %{{.*}}, %[[GATE]]
!v = tensor<1024xf32>
func.func @main(%x: !v, %variance: !v {library.unwritten}, %mean: !v {library.unwritten}) -> !v {
  %scale = stablehlo.rsqrt %variance : !v
  %shift = stablehlo.multiply %scale, %mean : !v
  %gate = stablehlo.tanh %mean : !v
  %0 = stablehlo.multiply %x, %scale : !v
  %1 = stablehlo.subtract %0, %shift : !v
  %2 = stablehlo.multiply %1, %gate : !v
  return %2 : !v
}

// -----

// Nothing is derived from an argument that may change.
// CHECK-LABEL: func @main
// CHECK-NOT:     library.derive
!v = tensor<1024xf32>
func.func @main(%x: !v) -> !v {
  %0 = stablehlo.tanh %x : !v
  return %0 : !v
}

// -----

// A broadcast stays outside, so the derived value does not depend on the call's shape.
// CHECK-LABEL: func @main
// CHECK-NEXT:    %[[SCALE:.*]] = library.derive {
// CHECK:         } : tensor<64xf32>
// CHECK-NEXT:    stablehlo.broadcast_in_dim %[[SCALE]]
!x = tensor<2x64xf32>
func.func @main(%x: !x, %variance: tensor<64xf32> {library.unwritten}) -> !x {
  %scale = stablehlo.rsqrt %variance : tensor<64xf32>
  %rows = stablehlo.broadcast_in_dim %scale, dims = [1] : (tensor<64xf32>) -> !x
  %0 = stablehlo.multiply %x, %rows : !x
  return %0 : !x
}

// -----

// A dequantized matrix is larger than its source, even if that is part of a larger stack.
// CHECK-LABEL: func @main
// CHECK-NOT:     library.derive
!w = tensor<64x64xf32>
func.func @main(%stack: tensor<512x64xi8> {library.unwritten}) -> !w {
  %layer = "stablehlo.slice"(%stack) <{start_indices = array<i64: 0, 0>,
      limit_indices = array<i64: 64, 64>, strides = array<i64: 1, 1>}>
      : (tensor<512x64xi8>) -> tensor<64x64xi8>
  %wide = stablehlo.convert %layer : (tensor<64x64xi8>) -> !w
  %0 = stablehlo.divide %wide, %wide : !w
  return %0 : !w
}

// -----

// A view, or one cheap op, costs its reader less than a copy of the weight is worth.
// CHECK-LABEL: func @main
// CHECK-NOT:     library.derive
!w = tensor<64x64xf32>
func.func @main(%x: !w, %w: !w {library.unwritten}) -> (!w, !w) {
  %turned = stablehlo.transpose %w, dims = [1, 0] : (!w) -> !w
  %negated = stablehlo.negate %turned : !w
  %0 = stablehlo.add %x, %negated : !w
  %returned = stablehlo.reverse %w, dims = [0] : !w
  return %0, %returned : !w, !w
}

// -----

// A masked weight halves what its reader loads. A constant is a source as a variable is.
// CHECK-LABEL: func @main
// CHECK-NEXT:    %[[TAIL:.*]] = stablehlo.constant
// CHECK-NEXT:    library.derive {
// CHECK-NEXT:      stablehlo.multiply %arg1, %arg2
// CHECK:         library.derive {
// CHECK-NEXT:      "stablehlo.concatenate"(%arg3, %[[TAIL]])
!v = tensor<1024xf32>
func.func @main(%x: !v, %w: !v {library.unwritten}, %mask: !v {library.unwritten},
                %head: tensor<1022xf32> {library.unwritten}) -> !v {
  %masked = stablehlo.multiply %w, %mask : !v
  %0 = stablehlo.add %x, %masked : !v
  %tail = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %joined = "stablehlo.concatenate"(%head, %tail) <{dimension = 0 : i64}>
      : (tensor<1022xf32>, tensor<2xf32>) -> !v
  %1 = stablehlo.add %0, %joined : !v
  return %1 : !v
}

// -----

// What only one branch needs is derived only if that branch is taken.
// CHECK-LABEL: func @main
// CHECK-NEXT:    stablehlo.if
// CHECK-NEXT:      library.derive
!v = tensor<1024xf32>
func.func @main(%x: !v, %w: !v {library.unwritten}, %which: tensor<i1>) -> !v {
  %r = "stablehlo.if"(%which) ({
    %gate = stablehlo.tanh %w : !v
    %0 = stablehlo.multiply %x, %gate : !v
    stablehlo.return %0 : !v
  }, {
    stablehlo.return %x : !v
  }) : (tensor<i1>) -> !v
  return %r : !v
}

// -----

// A whole loop is derived, as that of a factorization is, unless it has a check.
// CHECK-LABEL: func @main
// CHECK-NEXT:    library.derive {
// CHECK-NEXT:      stablehlo.while
// CHECK-NOT:     library.derive
// CHECK:         } : tensor<8xf32>
// CHECK-NEXT:    stablehlo.while
!v = tensor<8xf32>
func.func @main(%x: !v {library.unwritten}, %go: tensor<i1> {library.unwritten}) -> !v {
  %r = stablehlo.while(%v = %x) : !v
  cond {
    stablehlo.return %go : tensor<i1>
  } do {
    %next = stablehlo.tanh %v : !v
    stablehlo.return %next : !v
  }
  %checked = stablehlo.while(%v = %r) : !v
  cond {
    stablehlo.return %go : tensor<i1>
  } do {
    statelift.check %go, "not ok" : tensor<i1>
    stablehlo.return %v : !v
  }
  return %checked : !v
}
