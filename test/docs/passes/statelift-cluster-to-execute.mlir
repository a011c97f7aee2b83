// RUN: statelift-opt %s --statelift-cluster-to-execute | FileCheck %s

// CHECK:      %[[Y:.*]] = statelift.execute @body(%arg0)
// CHECK-NEXT: return %[[Y]]
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %0 = "tf_device.cluster_func"(%x) <{func = @body}> : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}
func.func private @body(tensor<f32>) -> tensor<f32>
