#include "Engine/Rewrite/Contract.h"

#include "IR/Attributes.h"
#include "Sizes/SizeSpace.h"

namespace statelift::engine {
namespace {

using library::ContractOp;
using library::NestAttr;

NestAttr toAttribute(MLIRContext *context, const Nest &nest) {
  Sizes sizes, lhs, rhs, out;
  for (auto [size, step] : nest.axes) {
    sizes.push_back(size);
    lhs.push_back(step.lhs);
    rhs.push_back(step.rhs);
    out.push_back(step.out);
  }
  return NestAttr::get(
      context, encodeSizes({nest.start.lhs, nest.start.rhs, nest.start.out}),
      encodeSizes(sizes), encodeSizes(lhs), encodeSizes(rhs), encodeSizes(out));
}

Nest toNest(NestAttr attribute) {
  Sizes start = decodeSizes(attribute.getStart());
  Nest nest{{start[0], start[1], start[2]}};
  for (auto [size, lhs, rhs, out] : llvm::zip(
           decodeSizes(attribute.getSizes()), decodeSizes(attribute.getLhs()),
           decodeSizes(attribute.getRhs()), decodeSizes(attribute.getOut())))
    nest.axes.push_back({size, {lhs, rhs, out}});
  return nest;
}

} // namespace

Contract Contract::of(ContractOp op) {
  Contract contract{op.getLhs(),
                    op.getRhs(),
                    {},
                    Epilogue::of(op),
                    decodeSizes(op.getLow()),
                    decodeSizes(op.getHigh())};
  for (NestAttr nest : op.getNests().getAsRange<NestAttr>())
    contract.nests.push_back(toNest(nest));
  return contract;
}

Value Contract::emit(OpBuilder &builder, Location loc, Type result) const {
  auto attributes = llvm::map_to_vector(nests, [&](const Nest &nest) {
    return Attribute(toAttribute(builder.getContext(), nest));
  });
  return ContractOp::create(builder, loc, result, lhs, rhs, epilogue.extras,
                            builder.getArrayAttr(attributes),
                            epilogue.stepNames(builder), epilogue.bounds(),
                            SizeSpace::encode(epilogue.channels),
                            encodeSizes(low), encodeSizes(high));
}

} // namespace statelift::engine
