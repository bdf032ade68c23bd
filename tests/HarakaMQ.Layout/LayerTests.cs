using Microsoft.CodeAnalysis;

namespace HarakaMQ.Layout;

public sealed class LayerTests
{
    private const string Engine = "src/HarakaMQ.Engine";
    private const string Broker = "src/HarakaMQ.Broker";
    private const string Transport = "src/HarakaMQ.UdpTransport";
    private const string NativeProtocol = "src/HarakaMQ.Protocol/Sessions/";

    private static IEnumerable<Use> BrokerUses => Source.UsesIn(Engine).Concat(Source.UsesIn(Broker));

    [Fact]
    public void The_engine_knows_no_transport_and_no_wire_protocol()
    {
        Assert.DoesNotContain(Transport, Source.WithReferences(Engine));
        Assert.DoesNotContain(Source.UsesIn(Engine), use => IsIn(use.To, NativeProtocol));
    }

    [Fact]
    public void The_front_end_in_the_tests_needs_only_the_engine()
    {
        Use[] uses = [.. Source.UsesIn("tests/HarakaMQ.Tests").Where(use => Path.GetFileName(use.From) == "LineFrontEnd.cs")];

        Assert.Contains(uses, use => use.Name == "EngineSession.Submit");
        Assert.DoesNotContain(uses, use => IsIn(use.To, Transport, Broker, NativeProtocol));
    }

    [Fact]
    public void Client_and_broker_do_not_see_each_other()
    {
        Assert.DoesNotContain("src/HarakaMQ.Client", Source.WithReferences(Broker));
        Assert.DoesNotContain(Engine, Source.WithReferences("src/HarakaMQ.Client"));
    }

    [Fact]
    public void Ingress_is_the_one_way_into_the_log() => Assert.Equal(
        ["Ingress.cs"], BrokerUses.Where(use => use.Name == "Journal.Append").Select(use => Path.GetFileName(use.From)).Distinct());

    [Fact]
    public void Front_ends_and_reports_see_the_state_only_through_views()
    {
        string[] changeable = ["BrokerState", "ClientRecord", "SmartQueue", "Consumer", "Exchange", "Journal", "StateMachine"];

        Assert.DoesNotContain(
            Source.UsesIn(Broker).Where(use => IsIn(use.From, $"{Broker}/FrontEnds/", $"{Broker}/Management/")),
            use => IsIn(use.To, Engine) && changeable.Contains((use.Symbol as INamedTypeSymbol ?? use.Symbol.ContainingType)?.Name));
    }

    private static bool IsIn(string file, params string[] folders) => folders.Any(it => file.StartsWith(it, StringComparison.Ordinal));
}
