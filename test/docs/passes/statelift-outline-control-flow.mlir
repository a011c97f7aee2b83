// RUN: statelift-opt %s --statelift-outline-control-flow | FileCheck %s

// CHECK: "tf.If"(%arg0, %arg1) <{else_branch = @[[ELSE:.*]], is_stateless = false, then_branch = @[[THEN:.*]]}>
// CHECK: func private @[[THEN]](%arg0: tensor<!tf_type.string>)
// CHECK-NEXT: "tf.PrintV2"(%arg0)
// CHECK: func private @[[ELSE]](%arg0: tensor<!tf_type.string>)
func.func @main(%verbose: tensor<i1>, %text: tensor<!tf_type.string>) {
  "tf.IfRegion"(%verbose) <{is_stateless = false}> ({
    "tf.PrintV2"(%text) : (tensor<!tf_type.string>) -> ()
    "tf.Yield"() : () -> ()
  }, {
    "tf.Yield"() : () -> ()
  }) : (tensor<i1>) -> ()
  return
}
