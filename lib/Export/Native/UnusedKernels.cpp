#include "Export/Native/UnusedKernels.h"

#include "Base/Text.h"
#include "Exec/Kernels/FastProduct.h"

#include <algorithm>
#include <set>

namespace statelift::native {
namespace {

using namespace exec;

std::string factoryOf(const char *parameters) {
  return text("exec::makeKernel(statelift::exec::", parameters, " const&)");
}

std::string cppTypeOf(DType dtype) {
  std::string part = partOf(dtype) == DType::Float64 ? "double" : "float";
  return isComplex(dtype) ? text("std::complex<", part, ">") : part;
}

std::string transformOf(DType dtype) {
  return text("::FourierKernel<", cppTypeOf(partOf(dtype)), ">::run(");
}

std::string factorizationsOf(DType dtype) {
  return text("exec::BatchKernel<", cppTypeOf(dtype), ", *>::run(");
}

std::string depthwiseRowOf(int64_t taps, int64_t stride) {
  return text("::runRow<", taps, ", ", stride, ">(statelift::exec::Depthwise");
}

/// It stands for a number that a call's open sizes decide.
constexpr int64_t kAny = INT64_MAX;

Listing withOpenNumbersMarked(Listing listing) {
  std::vector<int64_t *> places;
  visitSizes(listing, [&](int64_t &number) { places.push_back(&number); });
  for (const OpenNumber &open : listing.openNumbers)
    *places[open.position] = kAny;
  return listing;
}

bool mayBeLanewise(const Axis &axis) {
  auto mayBeOne = [](int64_t step) { return step == 1 || step == kAny; };
  return axis.size != 1 && mayBeOne(axis.step.lhs) && mayBeOne(axis.step.rhs) &&
         mayBeOne(axis.step.out);
}

constexpr const char *kWidening = "exec::WideningKernel<float>::forHost(";
constexpr const char *kPairs = "exec::PairKernel<float>::forHost(";
constexpr const char *kDoubleProducts = "exec::NestProduct<double>::";
constexpr const char *kLanewiseTiles =
    "exec::runTiles<*PlainProducts<float, true>";
constexpr const char *kFastProducts = "exec::FastProduct::run";

/// Starts from all that may be left out, and strikes off what is called.
class Unused {
public:
  Unused() {
    for (const char *parameters :
         {"Attention", "Contraction", "Depthwise", "Winograd",
          "FourierTransform", "Sort", "Scan", "Lu", "Cholesky",
          "TriangularSolve", "Qr", "Eigh", "Svd"})
      names.insert(factoryOf(parameters));
    for (DType dtype :
         {DType::Float32, DType::Float64, DType::Complex64, DType::Complex128})
      names.insert({transformOf(dtype), factorizationsOf(dtype)});
    for (int64_t taps : {3, 5, 7})
      names.insert({depthwiseRowOf(taps, 1), depthwiseRowOf(taps, 2)});
    names.insert(
        {kWidening, kPairs, kDoubleProducts, kLanewiseTiles, kFastProducts});
  }

  void operator()(const Contraction &call) {
    use("Contraction");
    if (call.dtype == DType::Float64)
      names.erase(kDoubleProducts);
    for (const Nest &nest : call.nests) {
      if (std::ranges::any_of(nest.axes, mayBeLanewise))
        names.erase(kLanewiseTiles);
      if (call.hasWeight && call.keepsPackedRhs && FastProduct::maySuit(nest))
        names.erase(kFastProducts);
    }
    if (call.rhsDType != call.dtype)
      names.erase(kWidening);
    if (call.widening == Widening::None)
      names.erase(kPairs);
  }
  void operator()(const Depthwise &call) {
    use("Depthwise");
    names.erase(depthwiseRowOf(call.window.x.taps, call.window.x.stride));
    for (const auto *stage : {&call.expansion, &call.projection})
      if (*stage)
        (*this)((*stage)->contraction);
  }
  void operator()(const FourierTransform &call) {
    use("FourierTransform");
    names.erase(transformOf(call.dtype));
  }
  void operator()(const Attention &) { use("Attention"); }
  void operator()(const Winograd &) { use("Winograd"); }
  void operator()(const Sort &) { use("Sort"); }
  void operator()(const Scan &) { use("Scan"); }
  void operator()(const Lu &call) { use("Lu", call.batch); }
  void operator()(const Cholesky &call) { use("Cholesky", call.batch); }
  void operator()(const TriangularSolve &call) {
    use("TriangularSolve", call.batch);
  }
  void operator()(const Qr &call) { use("Qr", call.batch); }
  void operator()(const Eigh &call) { use("Eigh", call.batch); }
  void operator()(const Svd &call) { use("Svd", call.batch); }
  void operator()(const SaveAll &) {}
  void operator()(const SaveWindows &) {}

  std::set<std::string> names;

private:
  void use(const char *parameters) { names.erase(factoryOf(parameters)); }
  void use(const char *parameters, const MatrixBatch &batch) {
    use(parameters);
    names.erase(factorizationsOf(batch.dtype));
    names.erase(partOf(batch.dtype) == DType::Float64 ? kDoubleProducts
                                                      : kLanewiseTiles);
  }
};

} // namespace

std::vector<std::string> unusedKernels(const Image &image) {
  Unused unused;
  for (const Image::Signature &signature : image.signatures)
    for (const Image::Variant &variant : signature.variants)
      for (const Image::Code &code : variant.codes) {
        Listing listing = withOpenNumbersMarked(code.listing);
        for (const LibraryCall &call : listing.libraryCalls)
          std::visit(unused, call);
      }
  return {unused.names.begin(), unused.names.end()};
}

} // namespace statelift::native
