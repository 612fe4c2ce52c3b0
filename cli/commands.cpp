// How all commands write to standard output and standard error.
#include "commands.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <headrace/error.hpp>
#include <headrace/stderr_log.hpp>
#include <system_error>

namespace headrace::cli {
namespace {

const StderrLog& stderr_log() {
  static const StderrLog log;
  return log;
}

}  // namespace

// The library puts parameter names in backticks, and a user's own text in quotes.
std::string with_flags(std::string_view message) {
  std::string line;
  bool in_quotes = false;
  bool in_name = false;
  for (const char c : message) {
    in_quotes ^= c == '"';
    if (c == '`' && !in_quotes) {
      in_name = !in_name;
      if (in_name) line += "--";
    } else {
      line += in_name && c == '_' ? '-' : c;
    }
  }
  return line;
}

void log_line(const std::string& line) { stderr_log().write(line + "\n"); }

void show_progress(const std::string& text) {
  if (stderr_log().flush(Duration::zero())) stderr_log().write(text);
}

void print_to_stderr(const std::string& text) {
  stderr_log().flush(forever);
  stderr_log().write(text);
  stderr_log().flush(forever);
}

void print(const std::string& text) {
  if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
    throw Error("cannot write standard output: " + std::generic_category().message(errno));
  }
}

Exit report(const std::exception& error, Names names) {
  std::string line = names == Names::as_flags ? with_flags(error.what()) : error.what();
  std::ranges::replace(line, '\n', ' ');
  print_to_stderr("headrace: " + line + "\n");
  return dynamic_cast<const InputError*>(&error) != nullptr ? Exit::bad_input : Exit::failed;
}

}  // namespace headrace::cli
