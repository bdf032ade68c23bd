using HarakaMQ.Fuzz;
using HarakaMQ.Fuzz.Harness;
using SharpFuzz;

switch (args)
{
    case ["list"]:
        Array.ForEach(Catalog.All, target => Console.WriteLine(target.Name));
        return 0;
    case ["prepare", var folder]:
        Array.ForEach(Catalog.All, target => WriteSamples(target, Path.Combine(folder, "samples", target.Name)));
        foreach (string part in new[] { "Primitives", "Storage", "UdpTransport", "Protocol", "Client", "Engine", "Broker" })
            Instrument(Path.Combine(folder, "bin", $"HarakaMQ.{part}.dll"));
        Instrument(Path.Combine(folder, "bin", "haraka.dll"));
        return 0;
    case ["fuzz", var name]:
        // Instrumented code can run only inside the callback. The child process is there so that a stack overflow is a finding too.
        Fuzzer.OutOfProcess.Run(stream =>
        {
            using var input = new MemoryStream();
            stream.CopyTo(input);
            Catalog.Named(name).Check(input.ToArray());
        });
        return 0;
    case ["replay", var name, var file]:
        Catalog.Named(name).Check(File.ReadAllBytes(file));
        return 0;
    default:
        Console.Error.WriteLine("Use the script 'run', or: list | replay TARGET FILE");
        return 2;
}

static void Instrument(string path) =>
    Fuzzer.Instrument(path, type => type.StartsWith("HarakaMQ.", StringComparison.Ordinal), Options.Value);

static void WriteSamples(Target target, string folder)
{
    Directory.CreateDirectory(folder);
    foreach ((int index, byte[] sample) in target.Samples().Index())
        File.WriteAllBytes(Path.Combine(folder, $"{index}"), sample);
}
