"""Made-up stories that never change: worked examples, a quiz for the model, and everyday background."""

# Story, topic, answer. They open every prompt, so a server computes them once.
EXAMPLES = (
    (
        "Late goal sends United into the cup final\n"
        "The striker scored in the 89th minute to settle a tense semi-final.",
        "Football results",
        True,
    ),
    (
        "Museum reopens after two years of repairs\n"
        "Visitors queued on Saturday to see the restored galleries.",
        "New films and what critics say about them",
        False,
    ),
    (
        "Chipmaker reports higher quarterly profit\n"
        "Net income rose to 41 million from 35 million a year earlier.",
        "Security flaws in computer chips",
        False,
    ),
    (
        "Trial finds pill slows memory loss\n"
        "Patients with early dementia declined more slowly over 18 months, researchers said.",
        "Anything on medicine, nutrition or fitness",
        True,
    ),
    (
        "Minister weathers storm over expenses\nOpposition parties called for her resignation on Tuesday.",
        "Storms and extreme weather",
        False,
    ),
    (
        "Teachers walk out over pay\n"
        "Hundreds of schools stayed shut after talks with the government broke down.",
        "Strikes and labour disputes",
        True,
    ),
)

# Story, phrase with a blank, answer. They follow the others when a sentence has a condition on a number.
NUMBER_EXAMPLES = (
    (
        "Route 9 bridge opens after 4 years\nIt is 310 metres long and 45 metres high.",
        "Bridges ___ metres high",
        "45",
    ),
    (
        "Save $60 on the Trek 520\nThe touring bike drops from $1,300 to $1,240 this week.",
        "Bikes $___",
        "$1,240",
    ),
    ("Choir marks 25 years\nThe concert starts at 8.", "Concerts with ___ visitors", "none"),
)

# Each story has a topic that it meets, and one that it only seems to meet. Keywords cannot tell which.
_PAIRS = (
    (
        "Senator's campaign goes viral\nA clip of her speech has been watched nine million times.",
        "Elections",
        "Viruses and outbreaks",
    ),
    (
        "Lions lose 3-0 to Hawks\nThe visitors never had a shot on goal.",
        "Games that the Hawks won",
        "Games that the Lions won",
    ),
    (
        "This blender broke in a week\nIt is loud, it leaks and it costs too much. Avoid it.",
        "Product reviews",
        "Kitchen gadgets worth buying",
    ),
    (
        "Veteran wins Wimbledon in five sets\nHe saved two match points before taking the title.",
        "Sport, but not football",
        "Sport, but not tennis",
    ),
    (
        "Rover finds ancient riverbed on Mars\nThe rocks suggest that water flowed there for ages.",
        "Anything except politics",
        "Anything except science",
    ),
    (
        "Town library stays open after all\nThe council dropped its plan to close the building.",
        "Good news",
        "Libraries that have closed down",
    ),
    (
        "Volcano rumour is false, say scientists\n"
        "The mountain is quiet, and the video was made by a computer.",
        "Hoaxes",
        "Volcanoes that are erupting",
    ),
    (
        "Free pottery class for children\nIt runs on Saturdays at the arts centre.",
        "Things that cost nothing",
        "Pottery classes for adults",
    ),
)
QUIZ = tuple(
    question for story, meets, misses in _PAIRS for question in ((story, meets, True), (story, misses, False))
)

# What a model and an embedding say about these shows what "unrelated" looks like for a topic.
BACKGROUND = (
    "Retailer names new finance chief\n"
    "The company said she will take up the post in March, subject to board approval.",
    "Leaders end talks without agreement\n"
    "Officials from both countries said that they would meet again next month.",
    "Update adds dark mode and fixes bugs\nThe new version of the app is rolling out to users this week.",
    "Two hurt in crash on ring road\nPolice closed the road for three hours and appealed for witnesses.",
    "Study links sleep to memory\nResearchers followed 900 adults for a decade.",
    "What I learned from a year of drawing\nSome notes on habits, patience and cheap pencils.",
    "Survey shows spending flat in May\nThe figure was in line with forecasts, the statistics office said.",
)
