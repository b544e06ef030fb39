#include <nlohmann/json.hpp>
#include <sstream>

#include "lib/config_file/parsers.h"

namespace warmroute::config_file {
namespace {

// nlohmann-json's tree keeps no positions, so this takes its events and notes how far it has read.
struct JsonEvents : nlohmann::json::json_sax_t {
  using Kind = DocumentNode::Kind;

  explicit JsonEvents(const std::string& json) : text(json), input(json) {}

  bool null() override { return add({Kind::null, line()}); }
  bool boolean(bool value) override { return scalar(value ? "true" : "false"); }
  bool number_integer(int64_t value) override { return scalar(std::to_string(value)); }
  bool number_unsigned(uint64_t value) override { return scalar(std::to_string(value)); }
  bool number_float(double, const std::string& written) override { return scalar(written); }
  bool string(std::string& value) override { return scalar(value); }
  bool key(std::string& name) override { return scalar(name); }
  bool binary(binary_t&) override { return false; }
  bool start_object(size_t) override { return tree.open(Kind::map, line()), true; }
  bool start_array(size_t) override { return tree.open(Kind::list, line()), true; }
  bool end_object() override { return add(tree.close()); }
  bool end_array() override { return add(tree.close()); }

  // Leaves out the library's error number and position, and its echo of text that may be secret.
  bool parse_error(size_t, const std::string&, const nlohmann::json::exception& error) override {
    std::string cause = error.what();
    if (size_t dash = cause.find(" - "); dash != std::string::npos) cause.erase(0, dash + 3);
    throw DocumentError{line(), "not valid JSON: " + cause.substr(0, cause.find("; last read"))};
  }

  bool add(DocumentNode node) { return tree.add(std::move(node)), true; }
  bool scalar(const std::string& value) { return add({Kind::scalar, line(), "", value}); }

  // The last byte read is left out, since after a number it may be a line break.
  size_t line() {
    const std::streamoff read = input.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in);
    for (; counted + 1 < read; ++counted) lines += text[counted] == '\n' ? 1 : 0;
    return lines;
  }

  const std::string& text;
  std::istringstream input;
  TreeBuilder tree;
  std::streamoff counted = 0;
  size_t lines = 1;
};

}  // namespace

DocumentNode parse_json(const std::string& text) {
  JsonEvents events(text);
  nlohmann::json::sax_parse(events.input, &events, nlohmann::json::input_format_t::json,
                            /*strict=*/true, /*ignore_comments=*/true);
  return std::move(events.tree.close().children.front());
}

}  // namespace warmroute::config_file
