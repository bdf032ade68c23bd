using System.Reflection;
using System.Runtime.CompilerServices;

namespace Compatibility;

/// <summary>Compares the public API of this version of RabbitMQ.Client with that of our client.</summary>
public sealed class ApiTests
{
    private const BindingFlags Visible = BindingFlags.Public | BindingFlags.Instance | BindingFlags.Static;

    private static readonly Type[] Ours = typeof(HarakaMQ.Client.ConnectionFactory).Assembly.GetExportedTypes();

    [Fact]
    public void The_manual_names_all_that_does_not_compile_against_our_client()
    {
        string manual = File.ReadAllText(Path.Combine(AppContext.BaseDirectory, "rabbitmq.md"));
        string[] listed = manual[manual.IndexOf("### What does not compile", StringComparison.Ordinal)..].Split('`');

        string[] missing =
            [.. typeof(ConnectionFactory).Assembly.GetExportedTypes().Where(it => !it.IsNested).SelectMany(FindMissing).Distinct()];

        Assert.NotEmpty(missing);
        string[] unlisted =
            [.. missing.Where(name => !listed.Any(entry => Covers(entry, name.Split('(')[0]))).Order(StringComparer.Ordinal)];
        Assert.True(unlisted.Length == 0, string.Join('\n', unlisted));
    }

    // An entry is a type, a member, or the start or the end of either with an ellipsis.
    private static bool Covers(string entry, string name) => entry == name || name.Split('.').Any(part => entry == part
        || (entry is [_, .., '…'] && part.StartsWith(entry[..^1], StringComparison.Ordinal))
        || (entry is ['…', _, ..] && part.EndsWith(entry[1..], StringComparison.Ordinal)));

    private static IEnumerable<string> FindMissing(Type theirs)
    {
        bool holdsExtensions = theirs.IsDefined(typeof(ExtensionAttribute));
        if (!holdsExtensions && !Ours.Any(type => type.Name == theirs.Name))
            return [theirs.Name.Split('`')[0]];

        return theirs.GetMembers(Visible | BindingFlags.DeclaredOnly)
            .Where(member => member is not (MethodInfo { IsSpecialName: true } or FieldInfo { IsSpecialName: true }))
            .Select(member => (Member: member, Owner: IsExtension(member) ? ParametersOf(member, all: true)[0].ParameterType : theirs))
            .Where(it => !MembersOf(it.Owner.Name).Any(ours => StandsFor(ours, it.Member)))
            .Select(it => $"{it.Owner.Name}.{(it.Member is ConstructorInfo ? "new" : it.Member.Name)}" +
                $"({string.Join(", ", ParametersOf(it.Member).Select(parameter => parameter.ParameterType.Name))})");
    }

    private static IEnumerable<MemberInfo> MembersOf(string name)
    {
        Type[] types = [.. Ours.Where(type => type.Name == name).SelectMany(type => type.GetInterfaces().Append(type))];
        return types.Where(type => type.Name == name || types.All(it => it.IsInterface)).SelectMany(type => type.GetMembers(Visible))
            .Concat(
            Ours.SelectMany(type => type.GetMethods()).Where(it => IsExtension(it) && types.Contains(it.GetParameters()[0].ParameterType)));
    }

    private static bool IsExtension(MemberInfo member) => member.IsDefined(typeof(ExtensionAttribute));

    private static ParameterInfo[] ParametersOf(MemberInfo member, bool all = false) =>
        (member as MethodBase)?.GetParameters()[(IsExtension(member) && !all ? 1 : 0)..] ?? [];

    // Whether a call with all of their arguments, in order, binds to ours. One that only reads may be a method of ours.
    private static bool StandsFor(MemberInfo ours, MemberInfo theirs)
    {
        (ParameterInfo[] taken, ParameterInfo[] given) = (ParametersOf(ours), ParametersOf(theirs));
        bool isSettable = theirs is not PropertyInfo { SetMethod.IsPublic: true } || ours is PropertyInfo { SetMethod.IsPublic: true };
        return ours.Name == theirs.Name && isSettable && taken.Length >= given.Length && taken[given.Length..].All(it => it.IsOptional)
            && given.Zip(taken)
                .All(it => Takes(Nullable.GetUnderlyingType(it.Second.ParameterType) ?? it.Second.ParameterType, it.First.ParameterType));
    }

    private static bool Takes(Type ours, Type theirs) => theirs.IsGenericParameter
        || theirs.GetInterfaces().Append(Nullable.GetUnderlyingType(theirs) ?? theirs).Any(type => type.Name == ours.Name)
        || (theirs.Name, ours.Name) is ("IBasicProperties", "IReadOnlyBasicProperties") or ("Byte[]", "ReadOnlyMemory`1");
}
