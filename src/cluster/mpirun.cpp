#include "cluster/mpirun.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <map>
#include <ranges>
#include <thread>

#include "base/error.h"
#include "base/files.h"
#include "cluster/exit_status.h"
#include "cluster/host.h"
#include "cluster/line.h"

namespace lockstep {

namespace fs = std::filesystem;

namespace {

using Strings = std::vector<std::string>;

fs::path find_mpirun() {
  if (access(LOCKSTEP_MPIRUN, X_OK) == 0) return LOCKSTEP_MPIRUN;
  const char* search = std::getenv("PATH");
  for (const auto folder : std::views::split(std::string_view(search == nullptr ? "" : search), ':')) {
    fs::path candidate = fs::path(folder.begin(), folder.end()) / "mpirun";
    if (access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  fail("--workers needs Open MPI's mpirun, which is neither at {} nor on PATH\nRun make again, or add it to PATH.",
       LOCKSTEP_MPIRUN);
}

std::string shell_word(std::string_view text) {
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return word + "'";
}

/// mpirun acts on `:` and `--mca` wherever they stand, so the arguments go round it, in a script.
std::string worker_script(const Strings& arguments) {
  std::string script = "exec " + shell_word(fs::read_symlink("/proc/self/exe").string());
  for (const std::string& argument : arguments) script += ' ' + shell_word(argument);
  return script + '\n';
}

/// Whether a variable would make mpirun or its workers take themselves for part of an outer job.
bool names_outer_job(std::string_view name) {
  constexpr std::array kPrefixes{"OMPI_", "PMIX_", "PRTE_", "PMI_", "SLURM_", "PBS_", "LSB_", "PE_HOSTFILE"};
  const bool setting = name.find("_MCA_") != std::string_view::npos || name.ends_with("_PREFIX");
  return !setting && std::ranges::any_of(kPrefixes, [&](const char* prefix) { return name.starts_with(prefix); });
}

Strings job_environment(const fs::path& folder, int count) {
  std::map<std::string, std::string> variables{
      {kJobFolderVariable, folder},
      {"PRTE_MCA_prte_tmpdir_base", folder},
      {"OMPI_MCA_btl_sm_backing_directory", folder},
      // Shared memory only. Probing for networks and accelerators is most of what starting MPI costs.
      {"OMPI_MCA_pml", "ob1"},
      {"OMPI_MCA_btl", "self,sm"},
      {"OMPI_MCA_coll", "basic,libnbc,self"},
      {"OMPI_MCA_osc", "sm"},
      {"OMPI_MCA_accelerator", "null"},
      {"UCX_MEM_EVENTS", "no"},
      {"PMIX_MCA_gds", "hash"},
      // Nothing is started on another host, so a machine without ssh will do.
      {"PRTE_MCA_plm_ssh_agent", "/bin/sh"},
      // The supervisor reports a crash in one line, in place of Open MPI's stack trace.
      {"OMPI_MCA_opal_signal", ""},
      {"OMPI_MCA_mpi_yield_when_idle", count > available_cores() ? "1" : "0"},
  };
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('='));
    if (name != text && !names_outer_job(name)) variables.emplace(name, text.substr(name.size() + 1));
  }
  // Open MPI does not start without these two.
  variables.emplace("HOME", folder);
  variables.emplace("PATH", "/usr/bin:/bin");
  // By default an idle OpenMP thread spins for 200 ms, on a core that another worker or a sum under way could use.
  if (!variables.contains("OMP_WAIT_POLICY")) variables.emplace("KMP_BLOCKTIME", count > available_cores() ? "0" : "1");

  Strings entries;
  for (const auto& [name, value] : variables) entries.push_back(name + '=' + value);
  return entries;
}

std::vector<char*> c_strings(Strings& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// Starts `command` as the leader of a new session, to be killed if this process is.
pid_t start_session(Strings command, Strings environment, const fs::path& output) {
  const std::vector<char*> arguments = c_strings(command);
  const std::vector<char*> variables = c_strings(environment);
  const Descriptor in = open_to_read("/dev/null");
  const Descriptor out(open(output.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  const pid_t parent = getpid();
  const pid_t child = out.get() < 0 ? -1 : fork();
  if (child < 0) fail("can't start {}: {}", command[0], std::strerror(errno));
  if (child > 0) return child;

  setsid();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(in.get(), STDIN_FILENO);
  dup2(out.get(), STDOUT_FILENO);
  dup2(out.get(), STDERR_FILENO);
  if (getppid() == parent) execve(arguments[0], arguments.data(), variables.data());
  std::_Exit(kFailureStatus);
}

/// mpirun gives each worker a process group of its own, so only the session tells which they are.
std::vector<pid_t> processes_in(pid_t session) {
  std::vector<pid_t> processes;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc", ignored)) {
    const auto process = static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), nullptr, 10));
    if (process > 0 && process != session && getsid(process) == session) processes.push_back(process);
  }
  return processes;
}

}  // namespace

JobFolder::JobFolder() {
  // Shared memory needs a few megabytes a worker, and a container's /dev/shm may be all but full.
  constexpr uintmax_t kLeastFreeBytes = 32 << 20;
  std::error_code problem;
  for (const fs::path& parent : {fs::path("/dev/shm"), fs::temp_directory_path(problem), fs::path("/tmp")}) {
    std::string name = parent / "lockstep-XXXXXX";
    if (fs::space(parent, problem).available < kLeastFreeBytes || problem || mkdtemp(name.data()) == nullptr) continue;
    path_ = fs::absolute(name);
    return;
  }
  fail("can't make a folder for the workers in /dev/shm or /tmp\nSet TMPDIR to a folder with room that you can write.");
}

JobFolder::~JobFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

Mpirun::Mpirun(const JobFolder& folder, int count, const Strings& arguments) : output_(folder.path() / "output") {
  const fs::path script = folder.path() / "worker";
  write_file(script, worker_script(arguments));
  Strings command{find_mpirun(), "--allow-run-as-root", "--oversubscribe"};
  command.insert(command.end(), {"--bind-to", "none", "--stdin", "none"});
  command.insert(command.end(), {"--host", fmt::format("localhost:{}", count), "-n", std::to_string(count)});
  command.insert(command.end(), {"/bin/sh", script});
  prctl(PR_SET_CHILD_SUBREAPER, 1);  // Workers that outlive mpirun become our children, so that we can wait for them.
  process_ = start_session(std::move(command), job_environment(folder.path(), count), output_);
}

Mpirun::~Mpirun() {
  // mpirun goes first, so that it starts no more, and is reaped last, so that its number stays this session's.
  kill(process_, SIGKILL);
  siginfo_t ending{};
  TEMP_FAILURE_RETRY(waitid(P_PID, process_, &ending, WEXITED | WNOWAIT));
  const std::vector<pid_t> workers = processes_in(process_);
  for (const pid_t worker : workers) kill(worker, SIGKILL);
  for (const pid_t worker : workers) TEMP_FAILURE_RETRY(waitpid(worker, nullptr, 0));
  waitpid(process_, nullptr, 0);
  prctl(PR_SET_CHILD_SUBREAPER, 0);
}

std::optional<int> Mpirun::status(std::chrono::milliseconds patience) const {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (true) {
    siginfo_t ending{};
    waitid(P_PID, process_, &ending, WEXITED | WNOWAIT | WNOHANG);
    if (ending.si_pid != 0) return ending.si_code == CLD_EXITED ? ending.si_status : kSignalStatus + ending.si_status;
    if (std::chrono::steady_clock::now() >= deadline) return std::nullopt;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

std::string Mpirun::output() const { return read_file(output_); }

}  // namespace lockstep
