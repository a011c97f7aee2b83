// RUN: statelift-opt %s --statelift-lower-to-stablehlo | FileCheck %s

// CHECK:     func @main({{.*}}) -> tensor<2x3xf32>
// CHECK-NOT: "tf.
func.func @main(%x: tensor<2x3xf32>, %flat: tensor<6xf32>) -> tensor<*xf32> {
  %shape = "tf.Shape"(%x) : (tensor<2x3xf32>) -> tensor<?xi32>
  %y = "tf.Reshape"(%flat, %shape) : (tensor<6xf32>, tensor<?xi32>) -> tensor<*xf32>
  %sum = "tf.AddV2"(%x, %y) : (tensor<2x3xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %sum : tensor<*xf32>
}
