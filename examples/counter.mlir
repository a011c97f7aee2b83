// Counts to its argument in a variable, one trip of a loop at a time.
!var = tensor<!tf_type.resource<tensor<i32>>>

func.func @count(%limit: tensor<i32>) -> tensor<i32> {
  %zero = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %count = "tf.VarHandleOp"() {shared_name = "count"} : () -> !var
  "tf.AssignVariableOp"(%count, %zero) : (!var, tensor<i32>) -> ()
  "tf.WhileRegion"() ({
    %now = "tf.ReadVariableOp"(%count) : (!var) -> tensor<i32>
    %below = "tf.Less"(%now, %limit) : (tensor<i32>, tensor<i32>) -> tensor<i1>
    "tf.Yield"(%below) : (tensor<i1>) -> ()
  }, {
    "tf.AssignAddVariableOp"(%count, %one) : (!var, tensor<i32>) -> ()
    "tf.Yield"() : () -> ()
  }) {is_stateless = false} : () -> ()
  %result = "tf.ReadVariableOp"(%count) : (!var) -> tensor<i32>
  return %result : tensor<i32>
}
