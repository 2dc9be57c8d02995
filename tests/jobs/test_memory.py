from headwater.jobs import memory
from headwater.timeline import words


async def test_memory_goes_back_once_after_a_busy_spell_and_not_during_it(app, monkeypatch):
    routine = memory.MemoryReturn(app.db).routine

    async def is_given_back(seconds_used):
        words.terms_of("sailing boats")
        monkeypatch.setattr(memory.time, "process_time", lambda: seconds_used)
        await routine.run()
        return not words._known_terms

    assert [await is_given_back(used) for used in (2, 4, 4.01, 4.02)] == [False, False, True, False]
