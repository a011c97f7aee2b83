// RUN: statelift-opt %s --statelift-mask-reduced-positions | FileCheck %s

// CHECK-NOT: tf.Where
// CHECK:     %[[ALL:.*]] = "tf.SelectV2"
// CHECK:     "tf.Max"(%[[ALL]]
func.func @main(%mask: tensor<8xi1>, %go: tensor<i1>, %first: tensor<i64>) -> tensor<i64> {
  %0 = "tf.WhileRegion"(%first) <{is_stateless = true}> ({
  ^bb0(%last: tensor<i64>):
    "tf.Yield"(%go) : (tensor<i1>) -> ()
  }, {
  ^bb0(%last: tensor<i64>):
    %axes = "tf.Const"() <{value = dense<[0, 1]> : tensor<2xi32>}> : () -> tensor<2xi32>
    %rows = "tf.Where"(%mask) : (tensor<8xi1>) -> tensor<?x1xi64>
    %most = "tf.Max"(%rows, %axes) : (tensor<?x1xi64>, tensor<2xi32>) -> tensor<i64>
    "tf.Yield"(%most) : (tensor<i64>) -> ()
  }) : (tensor<i64>) -> tensor<i64>
  return %0 : tensor<i64>
}
