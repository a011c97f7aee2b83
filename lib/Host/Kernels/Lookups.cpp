// The ops that make lookup tables, and those that use them.

#include "Dialect/TF/OpTable.h"
#include "Dialect/TF/Types.h"
#include "Formats/ModelFiles.h"
#include "Host/Kernels/Families.h"
#include "Host/Kernels/Vocabulary.h"
#include "IR/Attributes.h"

namespace statelift::host {
namespace {

DType dtypeAttr(Setup &op, StringRef key) {
  auto type = dyn_cast_or_null<TypeAttr>(op.attr(key));
  require(type != nullptr, "its attribute '", key, "' is missing");
  if (tf::isString(type.getValue()))
    return DType::String;
  std::optional<DType> dtype = toDType(type.getValue());
  require(dtype.has_value(), "a table holds numbers or strings, not ",
          type.getValue());
  return *dtype;
}

Shape valueShapeOf(Setup &op) {
  auto attribute = dyn_cast_or_null<tf::ShapeAttr>(op.attr("value_shape"));
  if (!attribute)
    return {};
  TensorType type =
      tf::withShape(Float32Type::get(attribute.getContext()), attribute);
  require(type.hasStaticShape(), "its value_shape must be fully known");
  return type.getShape();
}

using TableMaker = std::function<std::shared_ptr<LookupTable>(KernelCall &)>;

TableMaker makerOf(Setup &op, const LookupTable::Layout &layout) {
  if (!tf::tableMadeBy(op.name())->isDense)
    return [layout](KernelCall &) {
      return std::make_shared<LookupTable>(layout);
    };
  return [layout, count = op.intAttr("initial_num_buckets"),
          maxLoad = static_cast<float>(op.floatAttr("max_load_factor"))](
             KernelCall &c) {
    LookupTable::Layout dense = layout;
    dense.key.shape = c[0].shape();
    return std::make_shared<LookupTable>(
        dense, LookupTable::Buckets{c[0], c[1], count, maxLoad});
  };
}

HostKernel tableHandle(Setup &op) {
  tf::TableKind kind = *tf::tableMadeBy(op.name());
  LookupTable::Layout layout{{dtypeAttr(op, "key_dtype"), {}},
                             {dtypeAttr(op, "value_dtype"), valueShapeOf(op)},
                             !kind.isMutable};
  require(!kind.holdsVectors || layout.value.shape.size() == 1,
          "its values must be vectors, but have the shape ",
          layout.value.shape);
  TableMaker make = makerOf(op, layout);
  if (kind.isAnonymous)
    return [make](KernelCall &c) {
      return Data{std::make_shared<Table>(make(c), nullptr)};
    };

  // The importer has folded these into the name.
  op.ignore({"container", "use_node_name_sharing"});
  return [make, layout,
          &named = op.schema.tables.get(op.stringAttr("shared_name").str())](
             KernelCall &c) {
    std::shared_ptr<Table> table =
        c.call.state.open(named, [&] { return make(c); });
    require(table->layout.key.dtype == layout.key.dtype &&
                table->layout.value == layout.value &&
                table->layout.isStatic == layout.isStatic,
            "a table of another type is also named '", named.name,
            "'; give each a name of its own");
    return Data{table};
  };
}

Table &tableOf(KernelCall &c) {
  return *c.handle<std::shared_ptr<Table>>(0, "a table");
}

Table &staticTableOf(KernelCall &c) {
  Table &table = tableOf(c);
  require(table.layout.isStatic,
          "a mutable table takes no initializer; insert its keys");
  return table;
}

HostKernel initializeFromFile(Setup &op) {
  StringRef delimiter = op.stringAttr("delimiter");
  require(delimiter.size() == 1, "its delimiter must be one character");
  VocabularyFormat format{op.intAttr("key_index"), op.intAttr("value_index"),
                          delimiter[0], op.intAttr("offset"),
                          op.intAttr("vocab_size")};
  return [format, files = op.schema.files](KernelCall &c) {
    Table &table = staticTableOf(c);
    // TensorFlow does not look at the file of a table that is already filled.
    if (table.read(std::mem_fn(&LookupTable::size)) != 0)
      return Data{};
    std::filesystem::path name = c.string(1);
    require(files != nullptr, name,
            " is outside the model's folder, since a .mlir model has none");
    files->read(name, [&](StringRef contents) {
      try {
        table.import(parseVocabulary(contents, format, table.layout.key.dtype,
                                     table.layout.value.dtype),
                     c.call);
      } catch (const Error &error) {
        fail(error.kind() == ErrorKind::BadInput ? ErrorKind::DamagedFile
                                                 : error.kind(),
             "in the vocabulary ", files->folder / name, ": ", error.what());
      }
    });
    return Data{};
  };
}

} // namespace

void addTableKernels(KernelTable &ops) {
  ops.add("HashTableV2 MutableHashTableV2 MutableHashTableOfTensorsV2 "
          "MutableDenseHashTableV2 AnonymousHashTable "
          "AnonymousMutableHashTable AnonymousMutableHashTableOfTensors "
          "AnonymousMutableDenseHashTable",
          tableHandle);
  ops.add("InitializeTableFromTextFileV2", initializeFromFile);
  ops.addPlain("InitializeTableV2", [](KernelCall &c) {
    require(c[1].shape().size() == 1,
            "its keys must be a vector, but have the shape ", c[1].shape());
    staticTableOf(c).import({c[1], c[2]}, c.call);
    return Data{};
  });
  ops.addPlain("LookupTableImportV2", [](KernelCall &c) {
    tableOf(c).import({c[1], c[2]}, c.call);
    return Data{};
  });
  ops.addPlain("LookupTableInsertV2", [](KernelCall &c) {
    tableOf(c).insert({c[1], c[2]}, c.call);
    return Data{};
  });
  ops.addPlain("LookupTableRemoveV2", [](KernelCall &c) {
    tableOf(c).remove(c[1], c.call);
    return Data{};
  });
  ops.addPlain("LookupTableFindV2", tf::Trait::OnlyReadsResources,
               [](KernelCall &c) {
                 return Data{tableOf(c).read([&](const LookupTable &entries) {
                   return entries.find(c[1], c[2]);
                 })};
               });
  ops.addPlain(
      "LookupTableSizeV2", tf::Trait::OnlyReadsResources, [](KernelCall &c) {
        return Data{
            integerTensor(DType::Int64, {},
                          tableOf(c).read(std::mem_fn(&LookupTable::size)))};
      });
  ops.addPlain("LookupTableExportV2", tf::Trait::OnlyReadsResources,
               [](KernelCall &c) {
                 auto [keys, values] =
                     tableOf(c).read(std::mem_fn(&LookupTable::contents));
                 return Data{keys, values};
               });
}

} // namespace statelift::host
