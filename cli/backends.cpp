#include "commands.h"
#include "json.h"
#include "terminal.h"

namespace hasten::cli {

ExitStatus backends_command(const Arguments& arguments) {
  Json::List list;
  std::vector<Row> rows{{"back end", "available", "reason"}};
  for (const auto& [name, available, reason] : list_backends(arguments.options)) {
    list.emplace_back(Json::Object{{"name", name}, {"available", available}, {"reason", reason}});
    rows.push_back({name, available ? "yes" : "no", reason});
  }
  if (arguments.json) {
    print_json(list);
  } else {
    print_table(rows);
  }
  return ExitStatus::Success;
}

}  // namespace hasten::cli
