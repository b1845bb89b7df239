#include <CLI/CLI.hpp>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "client/cli/cluster_command.h"
#include "client/cli/commands.h"
#include "client/cli/doctor.h"
#include "client/cli/files/drafts.h"
#include "client/cli/op_arguments.h"
#include "client/cli/usage.h"
#include "client/cli/write_options.h"
#include "engine/core/byte_size.h"
#include "engine/core/name.h"

namespace tensorhold::cli {
namespace {

constexpr const char* kFormats =
    "A .npy, .npz or safetensors file, the index of a sharded model, or a model's folder";

/// The subcommands, and the values of their arguments. Only one of them runs.
class CommandLine {
 public:
  CommandLine() {
    app_.footer(R"(Examples:
  tensorhold average a.safetensors b.safetensors --weights 1,3 -o out.safetensors
  tensorhold put a a.npy
  tensorhold run average a b -o mean --weights 3,1
  tensorhold get mean
Each subcommand has its own --help, and so has each op: tensorhold run average --help)");
    app_.set_version_flag("--version", std::string(release_version()));
    app_.require_subcommand(1);
    app_.fallthrough();
    app_.add_option("--server", address_, "The server")
        ->type_name("HOST:PORT|unix:PATH")
        ->envname("TENSORHOLD_SERVER")
        ->capture_default_str();
    app_.add_option("--connections", client_.connections, "How many carry a large transfer")
        ->type_name("N")
        ->envname("TENSORHOLD_CONNECTIONS")
        ->capture_default_str();
    app_.add_option("--shared-memory", client_.shared_memory,
                    "Whether to use it, if the server is on this machine (default on)")
        ->type_name("on|off")
        ->envname("TENSORHOLD_SHARED_MEMORY");
    app_.add_option("--express", client_.express,
                    "Whether to use express connections, if the server takes them (default on)")
        ->type_name("on|off")
        ->envname("TENSORHOLD_EXPRESS");
    add_credentials();
    add_put();
    add_get();
    add_listing();
    add_removal();
    add_wait();
    add_average();
    add_contribute();
    add_run();
    add_cluster();
    add_snapshot();
    add_top();
    add_doctor();
  }

  int run(int argc, const char* const* argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? EXIT_SUCCESS : kUsageError;
    }
    return status_;
  }

 private:
  Client connect() const { return Client(address_, client_options()); }

  ClientOptions client_options() const {
    ClientOptions options = client_;
    if (uses_tls_ || !(tls_.ca + tls_.client_cert + tls_.client_key + tls_.server_name).empty())
      options.tls = tls_;
    return options;
  }

  void add_credentials() {
    const auto add_text = [this](const char* flag, const char* type, const char* variable,
                                 std::string& text, const char* help) {
      app_.add_option(flag, text, help)->type_name(type)->envname(variable);
    };
    add_text("--token", "TOKEN", "TENSORHOLD_TOKEN", client_.token,
             "A bearer token; other users can see a flag, but not the variable");
    app_.add_flag("--tls", uses_tls_, "Use TLS, as each of the next four implies")
        ->envname("TENSORHOLD_TLS");
    add_text("--tls-ca", "FILE", "TENSORHOLD_TLS_CA", tls_.ca,
             "Who may have signed the server's certificate (default the system's authorities)");
    add_text("--tls-client-cert", "FILE", "TENSORHOLD_TLS_CLIENT_CERT", tls_.client_cert,
             "A certificate, for a server that asks for one");
    add_text("--tls-client-key", "FILE", "TENSORHOLD_TLS_CLIENT_KEY", tls_.client_key,
             "Its private key");
    add_text("--tls-server-name", "NAME", "TENSORHOLD_TLS_SERVER_NAME", tls_.server_name,
             "The name in the server's certificate (default the host in its address)");
  }

  void add_cluster() {
    add_collectives(add("cluster", "Run an op across several servers",
                        {"--servers a:50051,b:50051 average model/ --weights 120,80",
                         "--servers a:50051,b:50051 concat shard -o whole"}),
                    [this] { return client_options(); });
  }

  void add_snapshot() {
    add("snapshot", "Have the server save its arrays to its data directory", {}).callback([this] {
      print_snapshot(connect().snapshot());
    });
  }

  void add_top() {
    CLI::App& top = add("top", "Show devices, memory, throughput and the busiest ops, live",
                        {"--interval 5", "--count 1"});
    top.add_option("--interval", seconds_, "Between frames (default 1)")
        ->type_name("SECONDS")
        ->check(CLI::Range(0.01, 3600.0));
    top.add_option("--count", frames_,
                   "Stop after so many frames (default never on a terminal, or else 1)")
        ->type_name("N")
        ->check(CLI::Range(1, std::numeric_limits<int>::max()));
    top.callback([this] {
      show_top(connect(), std::chrono::duration<double>(seconds_.value_or(1)), frames_);
    });
  }

  void add_doctor() {
    CLI::App& doctor =
        add("doctor", "Check each device and link with real data, and show their speeds",
            {"--size 1GiB"});
    doctor.add_option("--size", size_, "Of the data, if there is room")
        ->type_name("SIZE")
        ->check(accepted_by(parse_bytes))
        ->capture_default_str();
    doctor.callback([this] {
      if (!check_server(connect(), parse_bytes(size_), std::cout)) status_ = EXIT_FAILURE;
    });
  }

  CLI::App& add(const std::string& name, const std::string& summary,
                std::initializer_list<const char*> examples) {
    std::string footer = examples.size() > 0 ? "Examples:" : "";
    for (const char* example : examples) footer += "\n  tensorhold " + name + " " + example;
    return *app_.add_subcommand(name, summary)->footer(footer);
  }

  void add_saving(CLI::App& command) {
    command.add_flag("--compress", save_.compresses, "Compress a .npz file");
    command
        .add_option_function<std::string>(
            "--shard-size",
            [this](const std::string& text) { save_.shard_bytes = parse_bytes(text); },
            "The most for each shard of a .safetensors.index.json (default 5GB)")
        ->type_name("SIZE")
        ->check(accepted_by(parse_bytes));
    const auto add_metadata = [this](const std::string& text) {
      const std::size_t equals = text.find('=');
      if (equals == std::string::npos)
        throw CLI::ValidationError("--metadata", "it takes KEY=VALUE");
      save_.metadata[text.substr(0, equals)] = text.substr(equals + 1);
    };
    command
        .add_option_function<std::string>("--metadata", add_metadata,
                                          "For safetensors; repeat it for more")
        ->type_name("KEY=VALUE")
        ->trigger_on_parse();
  }

  void add_put() {
    CLI::App& put =
        add("put", "Store a file as an array or a group",
            {"field field.npy", "model/ model.safetensors", "update/ update.npz --ttl 600"});
    put.add_option("name", name_, "The array, or for a file of several, the group")->required();
    put.add_option("file", path_, kFormats)->required()->transform([](const std::string& path) {
      return path == "-" ? "/dev/stdin" : path;
    });
    put.add_option("--device", upload_.device, "Where to hold it");
    add_write_options(put, upload_);
    put.callback([this] { put_file(connect(), name_, path_, upload_); });
  }

  void add_get() {
    CLI::App& get = add(
        "get", "Save an array or a group, or print a small one",
        {"loss", "field --view '[:2, ::100]'", "model/ model.safetensors --metadata format=pt",
         "model/ model.safetensors.index.json --shard-size 2GB", "batch/ batch.npz --compress"});
    get.add_option("name", name_, "The array or the group")->required();
    get.add_option("file", save_.path, "The file to write, in the format that its name ends in")
        ->transform([](const std::string& path) { return path == "-" ? "/dev/stdout" : path; });
    get.add_option("--view", view_, "Only this part: subscripts and .T, as in NumPy")
        ->check(accepted_by(parse_view_steps));
    add_saving(get);
    get.callback([this] { get_file(connect(), name_, view_, save_); });
  }

  void add_listing() {
    CLI::App& ls = add("ls", "List arrays", {"model/", "--json"});
    ls.alias("list");
    ls.add_option("prefix", name_, "Only names that start with this");
    ls.add_flag("--json", as_json_, "As a JSON list");
    ls.callback(
        [this] { (as_json_ ? print_arrays_as_json : print_arrays)(connect().list(name_)); });
    CLI::App& stat = add("stat", "Describe an array or a group", {"model/"});
    stat.add_option("name", name_, "The array or the group")->required();
    stat.callback([this] {
      is_group(name_) ? print_group(connect().stat_group(name_))
                      : print_arrays({connect().stat(name_)});
    });
    add("ops", "List the ops", {}).callback([this] { print_ops(connect().ops()); });
    add("info", "Show the server's devices and links", {}).callback([this] {
      print_server(connect().info());
    });
  }

  void add_removal() {
    CLI::App& mv = add("mv", "Rename an array or a group, replacing whatever has the new name",
                       {"next/ model/"});
    mv.alias("rename");
    mv.add_option("names", names_, "The old name and the new one")->required()->expected(2);
    add_write_options(mv, request_);
    mv.callback([this] {
      request_.ops = {{"rename", {names_.at(0)}, {names_.at(1)}}};
      connect().execute(request_);
    });

    CLI::App& rm = add("rm", "Delete arrays and groups, all or nothing", {"a b round/"});
    rm.alias("delete");
    rm.add_option("names", names_, "Arrays, or groups")->required();
    rm.add_flag("-f,--missing-ok", deletion_.missing_ok, "Pass over names that do not exist");
    add_write_options(rm, deletion_);
    rm.callback([this] { connect().remove(names_, deletion_); });
  }

  void add_wait() {
    constexpr double kMaxSeconds = 1e9;
    constexpr std::int64_t kMaxInteger = std::numeric_limits<std::int64_t>::max();
    const CLI::Range is_count(std::int64_t{1}, kMaxInteger);
    CLI::App& wait = add("wait", "Wait for arrays; print the version, or with a count the names",
                         {"model/ --timeout 60", "round/ --groups 8"});
    wait.add_option("name", expectation_.name, "The array or the group")->required();
    wait.add_option("--newer-than", expectation_.newer_than, "Older arrays do not count")
        ->type_name("VERSION")
        ->check(CLI::Range(std::int64_t{0}, kMaxInteger));
    wait.add_option("--groups", expectation_.groups, "For so many groups directly in it")
        ->check(is_count);
    wait.add_option("--arrays", expectation_.arrays, "For so many arrays in it")->check(is_count);
    wait.add_option("--contributions", expectation_.contributions, "For so many to a running sum")
        ->check(is_count);
    wait.add_option("--timeout", seconds_, "Fail after this long")
        ->type_name("SECONDS")
        ->check(CLI::Range(0.001, kMaxSeconds));
    wait.callback([this] {
      std::optional<std::chrono::milliseconds> timeout;
      if (seconds_) timeout.emplace(std::llround(*seconds_ * 1000));
      const Arrival arrival = connect().wait(expectation_, timeout);
      if (arrival.names.empty()) std::cout << arrival.version << '\n';
      for (const std::string& name : arrival.names) std::cout << plain_text(name) << '\n';
    });
  }

  void add_average() {
    CLI::App& average =
        add("average", "Average files on the server, which keeps nothing of them",
            {"a.safetensors b.safetensors --weights 1,3 -o out.safetensors",
             "base/ tuned/ --common -o out.safetensors", "run*.npz --median -o median.npz"});
    average.add_option("files", averaging_.paths, kFormats)->required();
    average
        .add_option("-o,--output", save_.path, "The file to write; it gets the inputs' metadata")
        ->required();
    CLI::Option* weights =
        average
            .add_option_function<Reals>(
                "--weights",
                [this](const Reals& given) { averaging_.attributes["weights"] = given; },
                "One for each file")
            ->delimiter(',')
            ->allow_extra_args(false)
            ->type_name("FLOAT,");
    CLI::Option* median =
        average
            .add_flag_callback(
                "--median", [this] { averaging_.op = "median"; }, "Take the median")
            ->excludes(weights);
    const auto trim = [this](double fraction) {
      averaging_.op = "trimmed_mean";
      averaging_.attributes["fraction"] = fraction;
    };
    average
        .add_option_function<double>("--trim", trim, "Drop this share of the values at each end")
        ->type_name("FRACTION")
        ->excludes(weights)
        ->excludes(median);
    average.add_flag("--common", averaging_.takes_common,
                     "Leave out arrays that a file lacks, or has in another shape");
    add_saving(average);
    average.callback([this] {
      averaging_.output = save_;
      average_files(connect(), averaging_);
    });
  }

  void add_contribute() {
    CLI::App& contribute =
        add("contribute", "Add a file to a running sum; `run running_mean` gives the mean",
            {"round/ mine.safetensors --weight 120"});
    contribute.add_option("sum", name_, "The running sum, which is a group")->required();
    contribute.add_option("file", path_, kFormats)->required();
    contribute.add_option("--weight", weight_, "Positive")->capture_default_str();
    contribute.add_option("--contributor", contributor_,
                          "Who it is from; each may contribute once");
    add_write_options(contribute, upload_);
    contribute.callback([this] {
      const PutOptions contribution = contribution_to(name_, weight_, contributor_);
      upload_.ops = contribution.ops;
      upload_.temporaries = contribution.temporaries;
      contribute_file(connect(), name_, path_, upload_);
    });
  }

  void add_run() {
    CLI::App& run = add("run", "Run an op: run OP INPUT... [-o OUTPUT] [--ATTRIBUTE VALUE]",
                        {"average a/ b/ -o mean/ --weights 3,1",
                         "multiply 'x[::2]' 0.5 -o 'x[::2]'", "median --help"});
    run.prefix_command()->fallthrough(false);
    run.callback([this, &run] { status_ = run_op(connect(), run.remaining()); });
  }

  CLI::App app_{"Stores, reads and computes on the arrays of a Tensorhold server.", "tensorhold"};
  int status_ = EXIT_SUCCESS;
  ClientOptions client_;
  bool uses_tls_ = false;
  Tls tls_;
  std::string address_ = kDefaultAddress;
  std::string name_;
  std::vector<std::string> names_;
  std::string path_;
  std::string view_;
  std::string contributor_;
  double weight_ = 1;
  std::optional<double> seconds_;
  std::optional<std::size_t> frames_;
  std::string size_ = "256MiB";
  bool as_json_ = false;
  Request request_;
  DeleteOptions deletion_;
  PutOptions upload_;
  SaveOptions save_;
  Expectation expectation_;
  Averaging averaging_;
};

}  // namespace
}  // namespace tensorhold::cli

int main(int argc, char** argv) try {
  tensorhold::cli::remove_drafts_on_signals();
  return tensorhold::cli::CommandLine().run(argc, argv);
} catch (const std::exception& exception) {
  const tensorhold::Error error = tensorhold::to_error(exception);
  std::cerr << "tensorhold: " << error.what() << " (" << to_string(error.code()) << ")\n";
  return EXIT_FAILURE;
}
