using System.Reflection;

namespace HarakaMQ.Tests.Rigs;

/// <summary>Reaches what only the system could change, such as a socket, without giving the product a seam for it.</summary>
internal static class Insides
{
    /// <summary>The one private field of this type.</summary>
    public static T Field<T>(this object owner) => (T)new[] { owner.GetType(), owner.GetType().BaseType }
        .SelectMany(type => type.GetFields(BindingFlags.NonPublic | BindingFlags.Instance | BindingFlags.DeclaredOnly))
        .Single(field => field.FieldType == typeof(T)).GetValue(owner);
}
