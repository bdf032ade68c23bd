using HarakaMQ.Cli.Errors;

namespace HarakaMQ.Cli.Commands;

/// <summary>Points out the habits of MQTT and NATS, which make valid names here that match nothing that was meant.</summary>
internal static class TopicHints
{
    public static void Give(string name, bool isFilter)
    {
        string[] words = name.Split('.', '/');
        string meant = string.Join('.', words.Select(word => isFilter && word == ">" ? "#" : word));
        bool hasSlashesForDots = name.Contains('/') && !name.Contains('.');
        if (hasSlashesForDots || (isFilter && words[^1] == ">"))
            Exit.Warn($"'{name}' is used as it is. Words are separated by dots, and the wildcards are * and #. Did you mean '{meant}'?");
    }
}
