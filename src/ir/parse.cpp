#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "base/fail.h"
#include "ir/attributes.h"
#include "ir/draft.h"
#include "ir/elements.h"
#include "ir/infer.h"
#include "ir/text.h"

namespace hasten::ir {
namespace {

using Words = std::vector<std::string_view>;

Words split_words(std::string_view text, std::string_view separators) {
  Words words;
  for (std::size_t start = text.find_first_not_of(separators); start != std::string_view::npos;) {
    const std::size_t end = text.find_first_of(separators, start);
    words.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return words;
}

template <typename Number, typename... Base>
Number parse_number(std::string_view word, Base... base) {
  Number value{};
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value, base...);
  if (error != std::errc() || end != word.data() + word.size()) refuse("\"{}\" is not a number", word);
  return value;
}

template <typename Number>
std::vector<Number> parse_list(std::string_view word, char open = '[', char close = ']') {
  if (!word.starts_with(open) || !word.ends_with(close)) refuse("\"{}\" is not a list in {}{}", word, open, close);
  std::vector<Number> values;
  for (const std::string_view item : split_words(word.substr(1, word.size() - 2), ","))
    values.push_back(parse_number<Number>(item));
  return values;
}

template <typename Enum>
std::optional<Enum> find_by_name(std::string_view name, Enum last) {
  for (int index = 0; index <= static_cast<int>(last); ++index) {
    if (name_of(static_cast<Enum>(index)) == name) return static_cast<Enum>(index);
  }
  return {};
}

void parse_field(std::string_view word, Ints& field) { field = parse_list<std::int64_t>(word); }
void parse_field(std::string_view word, std::int64_t& field) { field = parse_number<std::int64_t>(word); }
void parse_field(std::string_view word, double& field) { field = parse_number<double>(word); }
void parse_field(std::string_view word, bool& field) {
  if (word != "true" && word != "false") refuse("\"{}\" is neither true nor false", word);
  field = word == "true";
}

template <typename Number>
Array parse_elements(std::string_view word, DataType number_type, const Node& node) {
  const std::vector<Number> values = parse_list<Number>(word, '{', '}');
  if (std::ssize(values) != element_count(node.shape))
    refuse("{} does not fill {}", word, describe(node.type, node.shape));
  return converted_array(number_type, values.data(), node.type, node.shape);
}

Array stand_in_elements(Hash identity, const Node& node) {
  std::vector<double> values(element_count(node.shape));
  Hash state = identity;
  for (double& value : values) {
    state = combine(state, identity);
    const double magnitude = static_cast<double>(256 + (state.low % 768)) / 1024;
    if (is_float(node.type)) value = state.high % 2 == 0 ? magnitude : -magnitude;
  }
  return converted_array(DataType::F64, values.data(), node.type, node.shape);
}

Value parse_constant(Graph& graph, std::string_view word, const Node& node) {
  if (word.starts_with('#')) {
    const Hash identity{parse_number<std::uint64_t>(word.substr(1), 16)};
    return constant(graph, stand_in_elements(identity, node), identity);
  }
  if (is_float(node.type)) return constant(graph, parse_elements<double>(word, DataType::F64, node));
  if (node.type == DataType::U64) return constant(graph, parse_elements<std::uint64_t>(word, DataType::U64, node));
  return constant(graph, parse_elements<std::int64_t>(word, DataType::I64, node));
}

class Parser {
 public:
  void read_statement(std::string_view statement) {
    words_ = split_words(statement, " \t\r");
    std::ranges::reverse(words_);
    if (words_.empty()) return;
    const std::string_view name = take();
    if (name == "return") {
      while (!words_.empty()) graph_.outputs.push_back(named(take()).id);
      return;
    }
    if (!name.starts_with('%') || take() != "=") refuse("expected \"%name =\" or \"return\"");
    const Value value = read_definition();
    if (!words_.empty()) refuse("\"{}\" is left over", take());
    if (!values_.emplace(name, value).second) refuse("{} is defined twice", name);
  }

  Graph finish() { return std::move(graph_); }

 private:
  std::string_view take() {
    if (words_.empty()) refuse("it ends too early");
    const std::string_view word = words_.back();
    words_.pop_back();
    return word;
  }

  Value named(std::string_view name) const {
    const auto found = values_.find(name);
    if (found == values_.end()) refuse("{} is not defined", name);
    return found->second;
  }

  bool read_type(Node& node) {
    const std::size_t bracket = words_.empty() ? std::string_view::npos : words_.back().find('[');
    if (bracket == std::string_view::npos) return false;
    const std::optional<DataType> type = find_by_name(words_.back().substr(0, bracket), DataType::Bool);
    if (!type) return false;
    node.type = *type;
    node.shape = parse_list<std::int64_t>(take().substr(bracket));
    return true;
  }

  // The attributes come last, so all words before them are operands.
  std::vector<Value> read_operands(const Node& node) {
    std::size_t fields = 0;
    for_each_field(node.attributes, [&](const char*, const auto&) { ++fields; });
    Words words;
    while (words_.size() > fields) words.push_back(take());
    if (!takes_operands(node.op, words.size())) refuse("the number of operands or attributes is wrong");

    // A number takes the type of the last operand that has a name. A condition does not count.
    DataType number_type = node.op == Op::Gather ? DataType::I64 : node.type;
    for (std::size_t index = node.op == Op::Select || node.op == Op::Gather ? 1 : 0; index < words.size(); ++index) {
      if (words[index].starts_with('%')) number_type = named(words[index]).type();
    }
    std::vector<Value> operands;
    for (const std::string_view word : words) {
      operands.push_back(word.starts_with('%') ? named(word) : scalar(graph_, number_type, parse_number<double>(word)));
    }
    return operands;
  }

  void read_attributes(Node& node) {
    for_each_field(node.attributes, [&](std::string_view name, auto& field) {
      std::string_view word = take();
      if (word.starts_with(name) && word.substr(name.size()).starts_with('=')) word.remove_prefix(name.size() + 1);
      parse_field(word, field);
    });
  }

  Value read_definition() {
    const std::string_view name = take();
    const std::optional<Op> op = find_by_name(name, static_cast<Op>(op_count - 1));
    if (!op) refuse("\"{}\" is not an op", name);
    Node node{*op, DataType::F32, {}, {}, blank_attributes(*op)};
    const bool typed = read_type(node);
    if (!typed && (*op <= Op::Bitcast || *op == Op::Reshape || *op == Op::Broadcast || *op == Op::Slice)) {
      refuse("{} needs a type, such as f32[2,3]", name);
    }
    if (*op == Op::Input) return input(graph_, node.type, node.shape);
    if (*op == Op::Constant) return parse_constant(graph_, take(), node);

    const std::vector<Value> operands = read_operands(node);
    read_attributes(node);
    const Value value = rebuild(graph_, node, operands);
    if (typed && (value.type() != node.type || value.shape() != node.shape))
      refuse("the result is {}", type_text(value));
    return value;
  }

  Graph graph_;
  std::unordered_map<std::string_view, Value> values_;
  // What is left of the statement, last word first.
  Words words_;
};

}  // namespace

Graph parse_ir(std::string_view text) {
  Parser parser;
  for (const std::string_view statement : split_words(text, ";\n")) {
    try {
      parser.read_statement(statement);
    } catch (const Error& error) {
      fail(error.code(), "in \"{}\": {}", statement.substr(statement.find_first_not_of(' ')), error.what());
    }
  }
  return parser.finish();
}

}  // namespace hasten::ir
