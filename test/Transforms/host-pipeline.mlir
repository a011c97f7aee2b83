// RUN: statelift-opt %s --statelift-normalize --statelift-host | FileCheck %s

!var = tensor<!tf_type.resource<tensor<i32>>>

// The loop has a host op, so it stays a tf.While, which gains a chain for its variable.
// CHECK-LABEL: func @main
// CHECK:         %[[START:[^,]*]], {{.*}} wraps "tf.Const"() <{value = dense<1> : tensor<i32>}>
// CHECK-NEXT:    wraps "tf.While"({{.*}}, %[[START]])
func.func @main(%goes_on: tensor<i1>, %words: tensor<!tf_type.string>) {
  %count = "tf.VarHandleOp"() <{shared_name = "count"}> : () -> !var
  "tf.WhileRegion"() <{is_stateless = false}> ({
    "tf.Yield"(%goes_on) : (tensor<i1>) -> ()
  }, {
    %length = "tf.StringLength"(%words) : (tensor<!tf_type.string>) -> tensor<i32>
    "tf.AssignAddVariableOp"(%count, %length) : (!var, tensor<i32>) -> ()
    "tf.Yield"() : () -> ()
  }) : () -> ()
  return
}
