#include "Exec/Listing.h"

namespace statelift::exec {
namespace {

class SizeVisitor {
public:
  explicit SizeVisitor(FunctionRef<void(int64_t &)> visitor)
      : visitor(visitor) {}

  void visit(Listing &listing) const {
    all(listing.numbers, listing.instructions, listing.operands,
        listing.libraryCalls, listing.temporaries);
  }

private:
  void all(auto &...parts) const { (visit(parts), ...); }

  template <typename Item>
  void visit(std::vector<Item> &items) const {
    for (Item &item : items)
      visit(item);
  }

  template <typename Item>
  void visit(std::optional<Item> &item) const {
    if (item)
      visit(*item);
  }

  void visit(int64_t &number) const { visitor(number); }
  void visit(Buffer &buffer) const { all(buffer.bytes); }
  void visit(Temporary &temporary) const { all(temporary.bytes); }
  void visit(Instruction &instruction) const {
    all(instruction.size, instruction.grain, instruction.blocks);
  }

  void visit(LibraryCall &call) const {
    std::visit([this](auto &parameters) { this->visit(parameters); }, call);
  }
  void visit(Contraction &call) const {
    all(call.nests, call.epilogue.channels, call.shape, call.low, call.high);
  }
  void visit(Depthwise &call) const {
    all(call.window, call.expansion, call.projection);
  }
  void visit(Depthwise::Stage &stage) const { all(stage.contraction); }
  void visit(Winograd &call) const { all(call.window); }
  void visit(Window &window) const { all(window.images, window.y, window.x); }
  void visit(Window::Extent &extent) const {
    all(extent.input, extent.output, extent.low);
  }
  void visit(Attention &call) const { all(call.sizes, call.layouts); }
  void visit(Attention::Layout &layout) const {
    all(layout.start, layout.strides);
  }
  void visit(Nest &nest) const { all(nest.start, nest.axes); }
  void visit(Axis &axis) const { all(axis.size, axis.step); }
  void visit(Offsets &offsets) const {
    all(offsets.lhs, offsets.rhs, offsets.out);
  }
  void visit(FourierTransform &call) const {
    all(call.outer, call.length, call.inner);
  }
  void visit(Scan &call) const { all(call.outer, call.length, call.inner); }
  void visit(MatrixBatch &batch) const {
    all(batch.count, batch.rows, batch.columns);
  }
  void visit(Lu &call) const { all(call.batch); }
  void visit(Cholesky &call) const { all(call.batch); }
  void visit(TriangularSolve &call) const { all(call.batch); }
  void visit(Qr &call) const { all(call.batch, call.kept); }
  void visit(Eigh &call) const { all(call.batch); }
  void visit(Svd &call) const { all(call.batch, call.kept); }
  void visit(Sort &call) const { all(call.count, call.length, call.needed); }
  void visit(SaveAll &) const {}
  void visit(SaveWindows &call) const {
    all(call.numWindows, call.starts, call.runs, call.runBytes);
  }
  void visit(SaveWindows::Start &start) const { all(start.last, start.stride); }
  void visit(SaveWindows::Repeat &run) const { all(run.count, run.stride); }

  FunctionRef<void(int64_t &)> visitor;
};

} // namespace

void visitSizes(Listing &listing, FunctionRef<void(int64_t &)> visit) {
  SizeVisitor(visit).visit(listing);
}

} // namespace statelift::exec
