using CsCheck;
using HarakaMQ.Engine.Model.State;

namespace HarakaMQ.Tests.Broker;

public sealed class TopicTrieTests
{
    [Fact]
    public void It_finds_each_matching_filter_once_and_no_removed_one() =>
        Gen.Select(
            Gen.OneOfConst("a", "b", "*", "#").Array[1, 5].Array[0, 20],
            Gen.OneOfConst("a", "b", "c").Array[1, 5]).Sample((filters, topic) =>
        {
            var trie = new TopicTrie<int>();
            foreach ((int index, string[] filter) in filters.Index())
                trie.Add(string.Join('.', filter), index);
            foreach ((int index, string[] filter) in filters.Index().Where(each => each.Index % 3 == 0))
                trie.Remove(string.Join('.', filter), index);

            List<int> found = [];
            trie.Match(string.Join('.', topic), found);

            Assert.Equal(
                Enumerable.Range(0, filters.Length).Where(index => index % 3 != 0 && Matches(filters[index], topic)), found.Order());
        });

    [Fact]
    public void A_filter_full_of_wildcards_does_not_backtrack()
    {
        var trie = new TopicTrie<int>();
        trie.Add(string.Join('.', Enumerable.Repeat("#.a", 60)) + ".b", 1);
        List<int> found = [];

        trie.Match(string.Join('.', Enumerable.Repeat("a", 127)), found);

        Assert.Empty(found);
    }

    private static bool Matches(string[] filter, string[] topic) => filter switch
    {
        [] => topic.Length == 0,
        ["#", .. var rest] => Matches(rest, topic) || (topic.Length > 0 && Matches(filter, topic[1..])),
        [var word, .. var rest] => topic.Length > 0 && (word == "*" || word == topic[0]) && Matches(rest, topic[1..]),
    };
}
