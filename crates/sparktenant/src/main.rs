fn main() -> std::process::ExitCode {
    sparktenant::main()
}
