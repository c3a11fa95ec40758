// Any bytes as a result file. One that is accepted can be written, read back and reported.
#include "lab/report/page.h"
#include "lab/result_file.h"
#include "script.h"

using namespace pqkx;
using fuzz::Check;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto run = lab::ParseRun(AsText({data, size}));
  if (!run) return 0;
  Check(static_cast<bool>(lab::ParseRun(lab::ToJson(*run))));
  Check(!lab::ToCsv(*run).empty());
  Check(lab::ReportPage(lab::GroupByDevice({*run}), {}).find("<script") == std::string::npos);
  return 0;
}
