// RUN: statelift-opt %s --split-input-file --verify-diagnostics

func.func @result_of_another_shape(%x: tensor<4xf32>) {
  // expected-error @below {{must give the shape [4]}}
  %0 = stablehlo.negate %x : (tensor<4xf32>) -> tensor<5xf32>
  return
}

// -----

func.func @result_of_another_dtype(%x: tensor<4xf32>) {
  // expected-error @below {{must give float32}}
  %0 = stablehlo.negate %x : (tensor<4xf32>) -> tensor<4xf64>
  return
}

// -----

func.func @operands_of_two_shapes(%x: tensor<4xf32>, %y: tensor<f32>) {
  // expected-error @below {{the shapes [4] and [] differ}}
  %0 = stablehlo.add %x, %y : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  return
}

// -----

func.func @operands_of_two_dtypes(%x: tensor<f32>, %y: tensor<i32>) {
  // expected-error @below {{the dtypes float32 and int32 differ}}
  %0 = stablehlo.add %x, %y : (tensor<f32>, tensor<i32>) -> tensor<f32>
  return
}

// -----

func.func @floor_of_integers(%x: tensor<i32>) {
  // expected-error @below {{floor is not supported for int32}}
  %0 = stablehlo.floor %x : tensor<i32>
  return
}

// -----

func.func @bitcast_to_another_size(%x: tensor<f32>) {
  // expected-error @below {{a bitcast between dtypes of different sizes}}
  %0 = stablehlo.bitcast_convert %x : (tensor<f32>) -> tensor<i64>
  return
}

// -----

func.func @repeated_dimension(%x: tensor<2x3xf32>) {
  // expected-error @below {{[0, 0] are not distinct dimensions of a tensor of rank 2}}
  %0 = stablehlo.transpose %x, dims = [0, 0] : (tensor<2x3xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @missing_dimension(%x: tensor<2x3xf32>) {
  // expected-error @below {{[0] does not have an entry for each dimension of [2, 3]}}
  %0 = stablehlo.transpose %x, dims = [0] : (tensor<2x3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @broadcast_that_shrinks(%x: tensor<4xf32>) {
  // expected-error @below {{the shape [4] does not broadcast to [2]}}
  %0 = stablehlo.broadcast_in_dim %x, dims = [0] : (tensor<4xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @reshape_to_another_size(%x: tensor<4xf32>) {
  // expected-error @below {{a tensor of shape [4] cannot be reshaped to [2, 3]}}
  %0 = stablehlo.reshape %x : (tensor<4xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @slice_past_the_end(%x: tensor<4xf32>) {
  // expected-error @below {{the slice from [3] to [5] does not fit}}
  %0 = "stablehlo.slice"(%x) <{start_indices = array<i64: 3>, limit_indices = array<i64: 5>, strides = array<i64: 1>}> : (tensor<4xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @update_larger_than_its_operand(%x: tensor<4xf32>, %y: tensor<5xf32>, %i: tensor<i32>) {
  // expected-error @below {{a slice of shape [5] does not fit in a tensor of shape [4]}}
  %0 = stablehlo.dynamic_update_slice %x, %y, %i : (tensor<4xf32>, tensor<5xf32>, tensor<i32>) -> tensor<4xf32>
  return
}

// -----

func.func @missing_start(%x: tensor<4xf32>) {
  // expected-error @below {{there is not one start for each dimension of [4]}}
  %0 = stablehlo.dynamic_update_slice %x, %x : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @start_that_is_a_float(%x: tensor<4xf32>, %i: tensor<f32>) {
  // expected-error @below {{a start index is not an integer scalar}}
  %0 = stablehlo.dynamic_update_slice %x, %x, %i : (tensor<4xf32>, tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  return
}

// -----

func.func @concatenation_of_nothing() {
  // expected-error @below {{there is nothing to concatenate}}
  %0 = "stablehlo.concatenate"() <{dimension = 0 : i64}> : () -> tensor<4xf32>
  return
}

// -----

func.func @concatenation_of_two_ranks(%x: tensor<4xf32>, %y: tensor<2x3xf32>) {
  // expected-error @below {{the shapes [4] and [2, 3] cannot be joined along axis 0}}
  %0 = "stablehlo.concatenate"(%x, %y) <{dimension = 0 : i64}> : (tensor<4xf32>, tensor<2x3xf32>) -> tensor<6xf32>
  return
}

// -----

func.func @padding_that_is_a_vector(%x: tensor<4xf32>) {
  // expected-error @below {{the padding is not a scalar}}
  %0 = stablehlo.pad %x, %x, low = [0], high = [0], interior = [0] : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @negative_padding(%x: tensor<4xf32>, %y: tensor<f32>) {
  // expected-error @below {{the padding [-1] is out of range}}
  %0 = stablehlo.pad %x, %y, low = [-1], high = [1], interior = [0] : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  return
}

// -----

func.func @gather_by_floats(%x: tensor<2x3xf32>, %i: tensor<5x1xf32>) {
  // expected-error @below {{the indices are not integers}}
  %0 = "stablehlo.gather"(%x, %i) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 3>}> : (tensor<2x3xf32>, tensor<5x1xf32>) -> tensor<5x3xf32>
  return
}

// -----

func.func @index_vectors_too_long(%x: tensor<2x3xf32>, %i: tensor<5x2xi32>) {
  // expected-error @below {{does not hold index vectors}}
  %0 = "stablehlo.gather"(%x, %i) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 3>}> : (tensor<2x3xf32>, tensor<5x2xi32>) -> tensor<5x3xf32>
  return
}

// -----

func.func @collapsed_dimension_of_two(%x: tensor<2x3xf32>, %i: tensor<5x1xi32>) {
  // expected-error @below {{a dropped dimension of the window is not of size one}}
  %0 = "stablehlo.gather"(%x, %i) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 2, 3>}> : (tensor<2x3xf32>, tensor<5x1xi32>) -> tensor<5x3xf32>
  return
}

// -----

func.func @window_with_no_place(%x: tensor<2x3xf32>, %i: tensor<5x1xi32>) {
  // expected-error @below {{[] does not place a window of shape [3]}}
  %0 = "stablehlo.gather"(%x, %i) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 3>}> : (tensor<2x3xf32>, tensor<5x1xi32>) -> tensor<5x3xf32>
  return
}

// -----

func.func @too_few_updates(%x: tensor<4xf32>, %i: tensor<5x1xi32>) {
  // expected-error @below {{the updates have shape [4], not [5]}}
  %0 = "stablehlo.scatter"(%x, %i, %x) <{scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    stablehlo.return %b : tensor<f32>
  }) : (tensor<4xf32>, tensor<5x1xi32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @reduction_without_a_result(%x: tensor<4xf32>, %y: tensor<f32>) {
  // expected-error @below {{each result needs an input and an initial value}}
  "stablehlo.reduce"(%x, %y) <{dimensions = array<i64: 0>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    stablehlo.return %b : tensor<f32>
  }) : (tensor<4xf32>, tensor<f32>) -> ()
  return
}

// -----

func.func @initial_value_that_is_a_vector(%x: tensor<4xf32>) {
  // expected-error @below {{an initial value is not a scalar}}
  %0 = "stablehlo.reduce"(%x, %x) <{dimensions = array<i64: 0>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    stablehlo.return %b : tensor<f32>
  }) : (tensor<4xf32>, tensor<4xf32>) -> tensor<f32>
  return
}

// -----

func.func @sort_without_a_result(%x: tensor<4xi32>) {
  // expected-error @below {{each input needs a result}}
  "stablehlo.sort"(%x) <{dimension = 0 : i64, is_stable = true}> ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %less = stablehlo.compare LT, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  }) : (tensor<4xi32>) -> ()
  return
}

// -----

func.func @sort_of_floats(%x: tensor<4xf32>) {
  // expected-error @below {{only signed integers can be sorted}}
  %0 = "stablehlo.sort"(%x) <{dimension = 0 : i64, is_stable = true}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %less = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  }) : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @transform_of_a_part(%x: tensor<4xcomplex<f32>>) {
  // expected-error @below {{only the whole last dimension can be transformed}}
  %0 = "stablehlo.fft"(%x) <{fft_length = array<i64: 2>, fft_type = #stablehlo<fft_type FFT>}> : (tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>>
  return
}

// -----

func.func @filter_for_other_channels(%x: tensor<1x4x2xf32>, %w: tensor<2x3x1xf32>) {
  // expected-error @below {{a filter of shape [2, 3, 1] does not fit an input of shape [1, 4, 2]}}
  %0 = "stablehlo.convolution"(%x, %w) <{batch_group_count = 1 : i64, dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>, feature_group_count = 1 : i64, lhs_dilation = array<i64: 1>, padding = dense<0> : tensor<1x2xi64>, rhs_dilation = array<i64: 1>, window_strides = array<i64: 1>}> : (tensor<1x4x2xf32>, tensor<2x3x1xf32>) -> tensor<1x3x1xf32>
  return
}

// -----

func.func @stride_of_zero(%x: tensor<1x4x2xf32>, %w: tensor<2x2x1xf32>) {
  // expected-error @below {{a window or a stride is not positive}}
  %0 = "stablehlo.convolution"(%x, %w) <{batch_group_count = 1 : i64, dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>, feature_group_count = 1 : i64, lhs_dilation = array<i64: 1>, padding = dense<0> : tensor<1x2xi64>, rhs_dilation = array<i64: 1>, window_strides = array<i64: 0>}> : (tensor<1x4x2xf32>, tensor<2x2x1xf32>) -> tensor<1x3x1xf32>
  return
}

// -----

func.func @dilation_of_zero(%x: tensor<1x4x2xf32>, %w: tensor<2x2x1xf32>) {
  // expected-error @below {{a dilation is not positive}}
  %0 = "stablehlo.convolution"(%x, %w) <{batch_group_count = 1 : i64, dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>, feature_group_count = 1 : i64, lhs_dilation = array<i64: 1>, padding = dense<0> : tensor<1x2xi64>, rhs_dilation = array<i64: 0>, window_strides = array<i64: 1>}> : (tensor<1x4x2xf32>, tensor<2x2x1xf32>) -> tensor<1x3x1xf32>
  return
}

// -----

func.func @padding_of_absurd_size(%x: tensor<1x4x2xf32>, %w: tensor<2x2x1xf32>) {
  // expected-error @below {{the padding must have the shape [1, 2]}}
  %0 = "stablehlo.convolution"(%x, %w) <{batch_group_count = 1 : i64, dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>, feature_group_count = 1 : i64, lhs_dilation = array<i64: 1>, padding = dense<0> : tensor<9223372036854775807x2xi64>, rhs_dilation = array<i64: 1>, window_strides = array<i64: 1>}> : (tensor<1x4x2xf32>, tensor<2x2x1xf32>) -> tensor<1x3x1xf32>
  return
}

// -----

func.func @convolution_of_booleans(%x: tensor<1x4x2xi1>, %w: tensor<2x2x1xi1>) {
  // expected-error @below {{convolutions are not supported for bool}}
  %0 = "stablehlo.convolution"(%x, %w) <{batch_group_count = 1 : i64, dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>, feature_group_count = 1 : i64, lhs_dilation = array<i64: 1>, padding = dense<0> : tensor<1x2xi64>, rhs_dilation = array<i64: 1>, window_strides = array<i64: 1>}> : (tensor<1x4x2xi1>, tensor<2x2x1xi1>) -> tensor<1x3x1xf32>
  return
}

// -----

func.func @product_of_unlike_sizes(%x: tensor<2x3xf32>) {
  // expected-error @below {{the shapes [2, 3] and [2, 3] cannot be multiplied}}
  %0 = "stablehlo.dot_general"(%x, %x) <{dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>}> : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @product_of_booleans(%x: tensor<2x2xi1>) {
  // expected-error @below {{products are not supported for bool}}
  %0 = "stablehlo.dot_general"(%x, %x) <{dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>}> : (tensor<2x2xi1>, tensor<2x2xi1>) -> tensor<2x2xi1>
  return
}
