#include "Vhlo/Versions.h"

#include "llvm/ADT/StringExtras.h"

namespace statelift::vhlo {
namespace {

/// Lists of ops, with attributes that each has. An op that is in several lists
/// has the attributes of all. The first version of an op needs no entry unless
/// we read its attributes.
constexpr std::pair<StringRef, StringRef> kProperties[] = {
    {"broadcast_in_dim_v1 dynamic_broadcast_in_dim_v1", "broadcast_dimensions"},
    {"dynamic_broadcast_in_dim_v1",
     "known_expanding_dimensions known_nonexpanding_dimensions"},
    {"broadcast_v1", "broadcast_sizes"},
    {"call_v1", "callee"},
    {"cbrt_v2 cosine_v2 exponential_v2 exponential_minus_one_v2 log_v2 "
     "log_plus_one_v2 logistic_v2 rsqrt_v2 sine_v2 sqrt_v2 tan_v2 tanh_v2",
     "result_accuracy"},
    {"cholesky_v1", "lower"},
    {"compare_v1", "compare_type comparison_direction"},
    {"composite_v1 composite_v2",
     "composite_attributes decomposition name version"},
    {"concatenate_v1 get_dimension_size_v1", "dimension"},
    {"constant_v1", "value"},
    {"convolution_v1 dynamic_conv_v1 dynamic_conv_v2",
     "batch_group_count feature_group_count input_batch_dimension "
     "input_feature_dimension input_spatial_dimensions "
     "kernel_input_feature_dimension kernel_output_feature_dimension "
     "kernel_spatial_dimensions lhs_dilation output_batch_dimension "
     "output_feature_dimension output_spatial_dimensions precision_config "
     "rhs_dilation window_reversal window_strides"},
    {"convolution_v1 dynamic_conv_v1", "padding"},
    {"custom_call_v1",
     "api_version backend_config call_target_name called_computations "
     "has_side_effect operand_layouts output_operand_aliases result_layouts"},
    {"dot_general_v1 dot_general_v2",
     "lhs_batching_dimensions lhs_contracting_dimensions precision_config "
     "rhs_batching_dimensions rhs_contracting_dimensions"},
    {"dot_general_v2",
     "accumulation_type allow_imprecise_accumulation lhs_component_count "
     "lhs_precision_type num_primitive_operations rhs_component_count "
     "rhs_precision_type"},
    {"dynamic_slice_v1 gather_v1 gather_v2", "slice_sizes"},
    {"fft_v1", "fft_length fft_type"},
    {"func_v1", "arg_attrs function_type res_attrs sym_name sym_visibility"},
    {"gather_v1 gather_v2 dynamic_gather_v1 dynamic_gather_v2",
     "collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims "
     "start_index_map"},
    {"gather_v2 dynamic_gather_v2",
     "operand_batching_dims start_indices_batching_dims"},
    {"iota_v1 dynamic_iota_v1", "iota_dimension"},
    {"pad_v1", "edge_padding_high edge_padding_low interior_padding"},
    {"reduce_precision_v1", "exponent_bits mantissa_bits"},
    {"reduce_v1 reverse_v1", "dimensions"},
    {"reduce_window_v1", "base_dilations window_dilations"},
    {"reduce_window_v1 select_and_scatter_v1",
     "padding window_dimensions window_strides"},
    {"rng_bit_generator_v1", "rng_algorithm"},
    {"scatter_v1 scatter_v2",
     "index_vector_dim indices_are_sorted inserted_window_dims "
     "scatter_dims_to_operand_dims unique_indices update_window_dims"},
    {"scatter_v2", "input_batching_dims scatter_indices_batching_dims"},
    {"slice_v1", "limit_indices start_indices strides"},
    {"sort_v1", "dimension is_stable"},
    {"transpose_v1", "permutation"},
    {"triangular_solve_v1", "left_side lower transpose_a unit_diagonal"},
};

const StringMap<SmallVector<StringRef, 0>> &propertiesByOp() {
  static const auto table = [] {
    StringMap<SmallVector<StringRef, 0>> properties;
    for (auto [ops, names] : kProperties)
      for (StringRef op : llvm::split(ops, ' '))
        names.split(properties[op], ' ');
    // They are stored in the order of their names.
    for (auto &entry : properties)
      llvm::sort(entry.second);
    return properties;
  }();
  return table;
}

} // namespace

std::optional<OpVersion> findVersion(StringRef versionedName) {
  auto [name, version] = versionedName.rsplit("_v");
  if (version != "1" && !propertiesByOp().contains(versionedName))
    return std::nullopt;
  return {{name, propertiesByOp().lookup(versionedName)}};
}

} // namespace statelift::vhlo
