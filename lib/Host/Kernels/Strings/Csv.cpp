// DecodeCSV, which parses lines of CSV into columns.

#include "Host/Kernels/Strings/Common.h"

namespace statelift::host {
namespace {

bool isLineBreak(char byte) { return byte == '\r' || byte == '\n'; }

class CsvDecoder {
public:
  explicit CsvDecoder(Setup &s)
      : delimiter(s.stringAttr("field_delim")),
        absent(s.stringAttr("na_value")), selected(s.intsAttr("select_cols")),
        usesQuotes(s.flag("use_quote_delim")) {
    require(delimiter.size() == 1, "its delimiter must be one byte");
    bool isRising = std::ranges::adjacent_find(
                        selected, std::greater_equal()) == selected.end();
    require(selected.empty() || (std::ssize(selected) == s.numResults() &&
                                 selected[0] >= 0 && isRising),
            "it must select a column for each result, in rising order");
  }

  Data operator()(KernelCall &c) const {
    std::vector<Tensor> columns;
    for (int64_t i = 1; i < c.numInputs(); ++i) {
      c.requireRanks({kScalarOrVector}, i);
      require(c[i].size() <= 1, "column ", i - 1, " has several defaults");
      columns.emplace_back(c[i].dtype(), c[0].shape());
    }
    std::vector<std::string> fields(columns.size() + 1);
    for (auto [row, record] : llvm::enumerate(c.strings(0))) {
      try {
        size_t count = selectFields(record, fields);
        require(count == columns.size(), "it has ", count,
                " fields, but must have ", columns.size());
        for (auto [i, column] : llvm::enumerate(columns)) {
          const std::string &field = fields[i];
          if (field.empty() || field == absent) {
            require(c[i + 1].size() == 1, "field ", i,
                    " is empty, and has no default");
            copyElements(c[i + 1], 0, column, row, 1);
          } else if (column.dtype() == DType::String) {
            column.strings()[row] += field;
          } else {
            parseNumber(field, column, row);
          }
        }
      } catch (const Error &error) {
        failWithin(error, "record ", row, ", ", excerpt(record), ": ");
      }
    }
    return Data(columns.begin(), columns.end());
  }

private:
  /// Returns the number of fields, and reads no further than the last column
  /// that is selected. Those beyond the room in `fields` overwrite its last.
  size_t selectFields(StringRef rest,
                      MutableArrayRef<std::string> fields) const {
    size_t count = 0;
    bool hasMore = !rest.empty();
    for (int64_t column = 0; hasMore; ++column) {
      // Line breaks before a field are skipped. Line breaks alone do not make a
      // field.
      bool wasEmpty = rest.empty();
      rest = rest.drop_while(isLineBreak);
      if (rest.empty() && !wasEmpty)
        break;
      std::string &field = fields[std::min(count, fields.size() - 1)];
      field.clear();
      if (usesQuotes && rest.consume_front("\""))
        consumeQuoted(rest, field);
      else
        field += consumePlain(rest);
      hasMore = rest.consume_front(delimiter);
      count += selected.empty() || selected[count] == column;
      hasMore &= selected.empty() || count < selected.size();
    }
    return count;
  }

  StringRef consumePlain(StringRef &rest) const {
    StringRef field = rest.substr(0, rest.find(delimiter));
    require(llvm::none_of(field,
                          [&](char byte) {
                            return isLineBreak(byte) ||
                                   (usesQuotes && byte == '"');
                          }),
            "a field that holds a quote or a line break must be in quotes");
    rest = rest.drop_front(field.size());
    return field;
  }

  void consumeQuoted(StringRef &rest, std::string &field) const {
    while (true) {
      size_t quote = rest.find('"');
      require(quote != StringRef::npos, "a quoted field has no end");
      field += rest.take_front(quote);
      rest = rest.drop_front(quote + 1);
      if (rest.empty() || rest.starts_with(delimiter))
        return;
      require(rest.consume_front("\""), "a quote in a field must be doubled");
      field += '"';
    }
  }

  std::string delimiter, absent;
  Shape selected;
  bool usesQuotes;
};

} // namespace

void addCsvKernels(KernelTable &ops) {
  ops.add("DecodeCSV", [](Setup &s) { return CsvDecoder(s); });
}

} // namespace statelift::host
