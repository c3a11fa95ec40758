// Turns a table of commands into a command line, and what they throw into an exit status.
#include <CLI/CLI.hpp>
#include <cstdio>

#include "cli/command.h"
#include "common/process/protect_secrets.h"
#include "pqkx/client/address.h"
#include "pqkx/config/token.h"
#include "pqkx/text.h"
#include "pqkx/version.h"

namespace pqkx::cli {
namespace {

std::string ExamplesText(const std::vector<std::string>& examples) {
  std::string text = "Examples:";
  for (const std::string& example : examples) text += "\n  " + example;
  return text;
}

void AddOption(CLI::App& app, const Option& option) {
  if (!option.positional() && option.value.empty()) {
    app.add_flag(option.name)->description(option.help)->disable_flag_override();
    return;
  }
  CLI::Option* added = app.add_option(option.name)->description(option.help);
  added->type_name(option.value)->default_str(option.fallback)->required(option.required);
  const std::string& kind = option.positional() ? option.name : option.value;
  if (kind == "FILE" || kind == "DIR" || kind == "PATH") {
    added->each([name = added->get_name()](const std::string& path) {
      ValueOfOption(name, config::CheckTypedPath(path));
    });
  }
  if (option.repeated) {
    added->expected(1, -1)->allow_extra_args(added->get_positional());
    added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  }
}

// The common options may come before the command too, so each level of it has them.
void AddCommonOptions(CLI::App& app) {
  for (const Option& option : CommonOptions()) AddOption(app, option);
  app.allow_extras()->require_subcommand(0, 1);
}

CLI::App* AddCommand(CLI::App& program, const Command& command) {
  CLI::App* parent = &program;
  if (const std::string group = command.group(); !group.empty()) {
    const auto found = program.get_subcommands([&](auto* app) { return app->check_name(group); });
    parent = found.empty() ? program.add_subcommand(group, GroupSummary(group)) : found[0];
    if (found.empty()) AddCommonOptions(*parent->footer(ExamplesText(command.examples)));
  }
  CLI::App* app = parent->add_subcommand(command.word(), command.summary);
  for (const Option& option : command.options) AddOption(*app, option);
  AddCommonOptions(*app->footer(ExamplesText(command.examples)));
  return app;
}

// The program, the group if there is one, and the command: as far as the user named them.
std::vector<const CLI::App*> ChosenLevels(const CLI::App& program) {
  std::vector levels{&program};
  while (!levels.back()->get_subcommands().empty()) {
    levels.push_back(levels.back()->get_subcommands().front());
  }
  return levels;
}

void RefuseUnknownWords(const CLI::App& app) {
  std::vector<std::string> words = app.remaining();
  std::erase(words, "--");
  if (words.empty()) return;

  // An option's value may be a secret, so it is left out of the message.
  const std::string word = words[0].substr(0, words[0].find('='));
  const bool is_option = word.starts_with('-');
  std::vector<std::string> known;
  if (is_option) {
    for (const CLI::Option* option : app.get_options()) known.push_back(option->get_name());
  } else {
    for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
  }
  if (known.empty()) throw UsageError("unexpected argument " + Quoted(word));
  if (!is_option) known.insert(known.end(), {"--help", "--version"});
  const std::vector<std::string_view> names(known.begin(), known.end());
  const std::string hint = Suggestion(word, names);
  throw UsageError((is_option ? "unknown option " : "unknown command ") + Quoted(word) +
                   (hint.empty() ? "; --help lists them" : hint));
}

Arguments CollectArguments(const std::vector<const CLI::App*>& levels, char** argv) {
  std::map<std::string, Arguments::Value> values;
  for (const CLI::App* level : levels) {
    for (const CLI::Option* option : level->get_options()) {
      Arguments::Value& value = values[option->get_name()];
      value.fallback = option->get_default_str();
      for (const std::string& text : option->results()) {
        // A shell leaves the carriage return on a value that it read from a Windows file.
        value.given.push_back(text.substr(0, text.find_last_not_of("\r\n") + 1));
      }
    }
  }
  return Arguments(std::move(values), argv);
}

int Dispatch(CLI::App& program, const std::vector<Command>& commands, int argc, char** argv) {
  std::map<const CLI::App*, const Command*> by_app;
  for (const Command& command : commands) by_app[AddCommand(program, command)] = &command;

  // Before any message could quote it.
  if (std::any_of(argv + 1, argv + argc, config::ShowsToken)) {
    throw UsageError(
        "a token is a secret, and arguments show in the process list and the shell's history; give "
        "it to `pqkx join` on standard input, or with --token-file");
  }
  std::string parse_error;
  try {
    program.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    return program.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    parse_error = error.what();
  }
  // A misspelt option explains a missing one, so it is reported first.
  const auto levels = ChosenLevels(program);
  for (const CLI::App* level : levels) RefuseUnknownWords(*level);
  if (!parse_error.empty()) throw UsageError(parse_error);
  if (!by_app.contains(levels.back())) {
    std::fputs(program.help().c_str(), stderr);
    return kWrongUsage;
  }
  return by_app.at(levels.back())->run(CollectArguments(levels, argv));
}

}  // namespace

int RunCommandLine(const std::vector<Command>& commands, int argc, char** argv) {
  process::ForbidDumpsAndTraces();
  client::UseSystemResolver();
  CLI::App program(Program().summary, Program().name);
  program.set_version_flag("--version", "pqkx " + std::string(Version()));
  program.footer(ExamplesText(Program().examples));
  AddCommonOptions(program);
  try {
    const int status = Dispatch(program, commands, argc, argv);
    FlushOutput();
    return status;
  } catch (const UsageError& error) {
    std::string command;
    for (const CLI::App* level : ChosenLevels(program)) command += level->get_name() + ' ';
    Note(error.what());
    Note("see `" + command + "--help`");
    return kWrongUsage;
  } catch (const std::exception& error) {
    Note(error.what());
    return kFailure;
  }
}

}  // namespace pqkx::cli
