// Fuzzes the reader of CSV and TSV, and the choice of a format.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/io/fuzz/checks.h"
#include "tools/fuzzing/fuzz.h"

namespace tensorreduce {

// The first two bytes choose the options, and "@@" chooses none.
std::vector<std::string> FuzzSeeds() {
  using namespace std::string_literals;
  return {
      "@@a,b\n1,2.5\n-3e2,\n",
      "@@\ufeffsep=;\r\nReport;;\r\n;;\r\ncity;x;y\r\nOslo;1.234,5;nan\r\nTotal;7;-inf\r\n",
      "@@\"K\"\"\n\", \"b\"\n\"1,234.5\",\"\"\n",
      "@@\xff\xfe\x31\0\t\0\x32\0\r\0"s,
      "@@# note\n  1  2\t3\n#N/A true \u22121\u00a0000\n",
      "@@,0,1\n0,$5,#DIV/0!\n",
      "@@Gr\xf6\xdf\x65\n1,234\n\n\"\"\n",
      "@@x|2019|2020\ny|9007199254740993|1e999\n",
      "\x08\x01\"x\",\"y\"\n\"1\",?,4\n,,\n\"2\",-999.0,6\n",
      "\x05\x13title\na,b\n18446744073709551615,\"1,5\"\n",
  };
}

void FuzzOne(std::string_view input) {
  if (input.size() < 2) return;
  const auto text = static_cast<uint8_t>(input[0]);
  const auto table = static_cast<uint8_t>(input[1]);
  // Without a format, the bytes go through the recognition of every one.
  ReadOptions options = {.format = table & 0x80 ? "" : "csv", .dtype = DTypeFromNumber(table & 15)};
  if (text & 3) options.text.delimiter = ",; "[(text & 3) - 1];
  if (text & 4) options.text.header = (text & 8) != 0;
  if (text & 16) options.text.decimal = text & 32 ? ',' : '.';
  if (text & 128) options.text.columns = {"2", "a"};
  if (table & 16) options.text.skip_lines = 1;
  if (table & 32) options.shape = Extents{-1, 2};
  if (!(text & 64)) options.text.na_values = {"?", "-999"};
  if (!(table & 64)) {
    options.text.keep_empty = options.text.keep_totals = options.text.keep_comments = text & 8;
  }
  ReadAndCheck(input.substr(2), options);
}

}  // namespace tensorreduce
