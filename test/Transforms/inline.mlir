// RUN: statelift-opt %s --statelift-inline | FileCheck %s

// CHECK-LABEL: func @identities_that_need_casts
// CHECK-COUNT-2: "tf.Cast"
// CHECK-NEXT:    return
func.func @identities_that_need_casts(%x: tensor<2xf32>) -> (tensor<*xf32>, tensor<*xf32>) {
  %a = "tf.Identity"(%x) : (tensor<2xf32>) -> tensor<*xf32>
  %b = "tf.Identity"(%x) : (tensor<2xf32>) -> tensor<*xf32>
  return %a, %b : tensor<*xf32>, tensor<*xf32>
}
