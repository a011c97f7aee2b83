// RUN: statelift-opt %s --statelift-wrap-in-graphs | FileCheck %s

// CHECK:      tf_executor.graph
// CHECK-NEXT:   %[[Y:.*]], %[[DONE:.*]] = tf_executor.island
// CHECK:          "tf.Where"
// CHECK:        tf_executor.fetch %[[Y]], %[[DONE]]
func.func @main(%x: tensor<?xi1>) -> tensor<?x1xi64> {
  %y = "tf.Where"(%x) : (tensor<?xi1>) -> tensor<?x1xi64>
  return %y : tensor<?x1xi64>
}
