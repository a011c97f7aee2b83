// RUN: statelift-opt %s --split-input-file --statelift-engine-to-loops | FileCheck %s

// Updates that share a value are one loop, which does not store that value.
// CHECK-LABEL: llvm.func @routine0
// CHECK:         scf.for
// CHECK-COUNT-2:   llvm.store
// CHECK-NOT:       llvm.store
// CHECK:       llvm.return
!v = tensor<1024xf32>
func.func @main(%a: !v {tf.aliasing_output = 0 : i64}, %b: !v {tf.aliasing_output = 1 : i64},
                %x: !v) -> (!v, !v) {
  %shared = stablehlo.sqrt %x : !v
  %sum = stablehlo.add %a, %shared : !v
  %product = stablehlo.multiply %b, %shared : !v
  return %sum, %product : !v, !v
}

// -----

// Equal kernels are one routine.
// CHECK-LABEL: llvm.func @routine0
// CHECK-NOT:   llvm.func @routine1
!v = tensor<1024xf32>
func.func @main(%a: !v, %b: !v) -> (!v, !v) {
  %x = stablehlo.negate %a : !v
  %y = stablehlo.negate %b : !v
  return %x, %y : !v, !v
}

// -----

// A transpose moves squares through registers, and no single elements.
// CHECK-LABEL: llvm.func @routine0
// CHECK-COUNT-8: llvm.load {{.*}} -> vector<8xf32>
// CHECK-NOT:     llvm.insertelement
func.func @main(%x: tensor<64x32xf32>) -> tensor<32x64xf32> {
  %y = stablehlo.transpose %x, dims = [1, 0] : (tensor<64x32xf32>) -> tensor<32x64xf32>
  return %y : tensor<32x64xf32>
}
