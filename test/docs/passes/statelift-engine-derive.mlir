// RUN: statelift-opt %s --statelift-engine-derive | FileCheck %s

// CHECK:      %[[SCALE:.*]] = library.derive {
// CHECK-NEXT:   stablehlo.rsqrt %arg1
// CHECK:      stablehlo.broadcast_in_dim %[[SCALE]]
func.func @main(%x: tensor<8x64xf32>, %variance: tensor<64xf32> {library.unwritten})
    -> tensor<8x64xf32> {
  %scale = stablehlo.rsqrt %variance : tensor<64xf32>
  %rows = stablehlo.broadcast_in_dim %scale, dims = [1] : (tensor<64xf32>) -> tensor<8x64xf32>
  %y = stablehlo.multiply %x, %rows : tensor<8x64xf32>
  return %y : tensor<8x64xf32>
}
