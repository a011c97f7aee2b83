// RUN: statelift-opt %s --statelift-engine-to-loops | FileCheck %s

// CHECK:     scf.for
// CHECK:       %[[SQUARE:.*]] = arith.mulf {{.*}} vector<{{[0-9]+}}xf32>
// CHECK:       arith.addf %[[SQUARE]],
// CHECK-NOT: scf.for
func.func @main(%x: tensor<1024xf32>) -> tensor<1024xf32> {
  %square = stablehlo.multiply %x, %x : tensor<1024xf32>
  %sum = stablehlo.add %square, %x : tensor<1024xf32>
  return %sum : tensor<1024xf32>
}
