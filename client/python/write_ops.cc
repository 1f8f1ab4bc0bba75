// Writes the Python package's copy of the ops' records, and its function for each op.
//
//   write_ops _ops.py _functions.py

#include <array>
#include <fstream>
#include <string>
#include <string_view>

#include "kernels/ops/op.h"

namespace tensorreduce {
namespace {

constexpr std::string_view kGenerated =
    "\n\nGenerated from kernels/ops/op.h by update_contract.\n\"\"\"\n";

void WriteRecords(std::ostream& out) {
  // In the order of ResultRule.
  constexpr std::array kResults = {"total", "same", "magnitude", "real", "bits", "bool", "int64"};
  std::string ops;
  std::string scans;
  std::string records;
  for (const Op op : kAllOps) {
    const OpInfo& info = InfoOf(op);
    const std::string name = "\"" + std::string(info.name) + "\"";
    ops += name + ", ";
    if (!info.scan.empty()) scans += name + ", ";
    records += "    " + name + ": Record(\"" + kResults.at(static_cast<size_t>(info.result)) +
               "\"" + (info.scan.empty() ? "" : ", scan=\"" + std::string(info.scan) + "\"") +
               (info.Has(kCorrected) ? ", corrected=True" : "") +
               (info.Has(kGivesIndex) ? ", gives_index=True" : "") +
               (info.Has(kOrders) ? ", orders=True" : "") +
               (info.Has(kStateless) ? ", stateless=True" : "") + "),\n";
  }
  out << R"("""The record of each op.)" << kGenerated << R"(
from typing import Literal, NamedTuple, TypeAlias

Op: TypeAlias = Literal[)"
      << ops << "]\nScanOp: TypeAlias = Literal[" << scans << R"(]


class Record(NamedTuple):
    result: str
    scan: str | None = None
    corrected: bool = False
    gives_index: bool = False
    orders: bool = False
    stateless: bool = False


OPS: dict[Op, Record] = {
)" << records
      << "}\n";
}

void WriteFunctions(std::ostream& out) {
  out << R"("""The in-process function of each op and scan.)" << kGenerated
      << "\nfrom ._local import LOCAL as _LOCAL\n\n";
  for (const Op op : kAllOps) {
    for (const std::string_view name : {InfoOf(op).name, InfoOf(op).scan}) {
      if (!name.empty()) out << name << " = _LOCAL." << name << "\n";
    }
  }
}

}  // namespace
}  // namespace tensorreduce

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  std::ofstream records(argv[1]);
  std::ofstream functions(argv[2]);
  tensorreduce::WriteRecords(records);
  tensorreduce::WriteFunctions(functions);
  return records.flush() && functions.flush() ? 0 : 1;
}
