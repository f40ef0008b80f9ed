"""Columns and spellings that change what a row means. Every row here is made up."""

import json
from pathlib import Path

import pytest

from stream_recs.api.errors import LogError
from stream_recs.files.formats import files
from tests.files.test_catalogue import entries_in
from tests.support.logs import causes_of, events_of
from tests.support.processes import run


def column(log, *fields):
    found = [tuple(event.get(field) for field in fields) for event in events_of(log)]
    return found if len(fields) > 1 else [value for (value,) in found]


def ratings(*values, typed=False):
    header = "user_id,item_id,rating" + (",event\n" if typed else "\n")
    return header + "".join(f"7,i{at},{value}{',rate' if typed else ''}\n" for at, value in enumerate(values))


def test_only_orders_that_went_through_are_purchases(read):
    log = read(
        "order_id,customer_id,sku,quantity,Status\n"
        "1,5,a,1,Completed\n1,5,b,1,\n2,5,c,1,CANCELLED\n2,5,d,1,\n3,0,e,1,paid\n4,6,f,1,in limbo\n"
    )
    assert column(log, "user", "item") == [("5", "a"), ("5", "b")]
    guest, unknown = causes_of(log)
    assert guest == (6, "user: is missing") and "'in limbo' has no known meaning" in unknown[1]
    assert "skipped: 2 by a condition" in log.notes


def test_a_status_holds_for_its_order_across_blocks(read, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK_CHARACTERS", 64)
    monkeypatch.setattr(files, "_HEAD_CHARACTERS", 64)
    rows = [
        f"{order},5,i{order}-{at},1,{'' if at else state}\n"
        for order, state in enumerate(["failed", "paid"])
        for at in range(99)
    ]
    log = read("order_id,customer_id,sku,quantity,status\n" + "".join(rows))
    assert column(log, "item") == [f"i1-{at}" for at in range(99)]


def test_a_users_own_condition_replaces_that_on_the_status(read):
    log = read("order_id,customer_id,sku,quantity,status\n1,5,a,1,pending\n2,5,b,1,paid\n", where="status = 'pending'")
    assert column(log, "item") == ["a"]
    with pytest.raises(LogError, match=r"no column 'statos'.*nearest is 'status'"):
        read("user,item,type,status\n5,a,click,x\n", where="statos = 'x'")


def test_outside_orders_0_is_a_user(read):
    assert column(read("user_id,item_id,event\n0,a,view\n"), "user") == ["0"]


@pytest.mark.parametrize(("name", "yes", "no"), [("skipped", "TRUE", "false"), ("reason_end", "fwdbtn", "trackdone")])
def test_a_skipped_play_is_a_skip(read, name, yes, no):
    log = read(f"user_id,track_id,event,{name}\n7,a,play,{yes}\n7,b,play,{no}\n7,c,like,{yes}\n")
    assert column(log, "type") == ["skip", "play", "like"]


def test_a_trailer_is_not_its_film(read):
    assert column(read("user_id,movie_id,event,is_trailer\n7,a,watch,1\n7,b,watch,0\n"), "item") == ["b"]


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize(
    ("values", "scale", "expected"),
    [
        ((1, 10, 7), "1-10", [1, 5, 3.67]),
        ((0, 1, 1), "0-1", [1, 5, 5]),
        ((1, 1, 1), "0-1", [5] * 3),
        ((0, 4), "1-5", [4]),
    ],
)
def test_a_scale_that_cannot_be_told_names_its_flag(read, values, scale, expected, typed):
    with pytest.raises(LogError, match=f"--rating-scale {scale}"):
        read(ratings(*values, typed=typed))
    log = read(ratings(*values, typed=typed), rating_scale=scale)
    assert column(log, "value") == pytest.approx(expected, abs=0.01) and not causes_of(log)


def test_thumbs_need_no_flag_and_their_flag_parses(read):
    assert column(read(ratings(-1, "+1", 1)), "value") == [1, 5, 5]
    Path("thumbs.csv").write_text(ratings(-1, 0, 1))
    done = run("replay", "thumbs.csv", "--rating-scale", "-1-1", "--dry-run")
    assert done.returncode == 0 and '"value":3' in done.stdout


def test_an_empty_rating_is_not_rated(read):
    log = read(ratings(4, "", 2))
    assert (column(log, "value"), causes_of(log)) == ([4, 2], []) and "skipped: 1 not rated" in log.notes


def test_ids_as_tools_save_them(read):
    log = read('user,item,type\n17850.0,"=""0441013597""",click\n12.0,"=""007""",click\n')
    assert column(log, "user", "item") == [("17850", "0441013597"), ("12", "007")]
    assert column(read("user,item,type\n7,1.0,click\n7,1.5,click\n"), "item") == ["1.0", "1.5"]


@pytest.mark.parametrize(("text", "seconds"), [("1:02:03", 3723), ("03:25", 205), ("PT3M5S", 185), ("12", 12)])
def test_lengths_of_time(read, text, seconds):
    assert column(read(f"user,item,type,seconds\n7,a,play,{text}\n"), "seconds") == [seconds]


def test_go_times_and_the_year_1(read):
    log = read("user,item,type,time\n7,a,click,2024-03-01 10:00:00.5 +0100 CET\n7,b,click,0001-01-01T00:00:00Z\n")
    assert column(log, "time") == ["2024-03-01T09:00:00.500000Z", None]


def test_money_and_a_number_that_another_column_settles(read):
    log = read("user;item;type;price;quantity\n7;a;purchase;12.50 USD;1,200\n")
    assert [(float(price), *rest) for price, *rest in column(log, "price", "currency", "quantity")] == [
        (12.5, "USD", 1200)
    ]
    assert column(read("user;item;type;quantity;tax\n7;a;purchase;1,200;0,5\n"), "quantity") == [1.2]


@pytest.mark.parametrize(("name", "cell"), [("Zeitpunkt", "25.03.2024 10:00"), ("seen_at", "1700000000")])
def test_what_looks_like_the_time_is_not_dropped(read, name, cell):
    content = f"user,item,type,{name}\n7,a,click,{cell}\n"
    with pytest.raises(LogError, match=f"--time {name}"):
        read(content)
    assert column(read(content, time=""), "time") == [None]


def test_baskets_lists_and_typed_headers(read):
    baskets = column(read("milk,bread\njam\n", baskets=True), "user", "item")
    assert [item for _, item in baskets] == ["milk", "bread", "jam"] and len({user for user, _ in baskets}) == 2
    order = {"user_id": "7", "event": "purchase", "items": [{"item_id": "a", "quantity": 2}, {"item_id": "b"}]}
    assert column(read(json.dumps(order) + "\n"), "item", "quantity") == [("a", 2), ("b", None)]
    assert column(read("user_id:token\titem_id:token\trating:float\n7\t9\t4\n"), "item", "value") == [("9", 4)]


@pytest.mark.parametrize(
    ("name", "listed", "hidden"),
    [
        ("availability", "in stock", "Sold out"),
        ("availability", "https://schema.org/InStock", "out_of_stock"),
        ("hidden", "no", "yes"),
        ("status", "publish", "Draft"),
        ("Published", "TRUE", "FALSE"),
        ("is_active", "1", "0"),
    ],
)
def test_what_a_catalogue_hides(name, listed, hidden):
    entries = entries_in(f"sku,title,{name}\na,A,{listed}\nb,B,{hidden}\n")
    assert [entry["available"] for entry in entries.values()] == [True, False]


def test_a_products_id_beside_a_variants_is_the_family():
    entries = entries_in("product_id,variant_id,title\n1,11,Shirt S\n1,12,Shirt M\n")
    assert {item: entry["family"] for item, entry in entries.items()} == {"11": "1", "12": "1"}


def test_a_file_that_gives_nothing_does_not_exit_0(store):
    Path("failed.csv").write_text("order_id,customer_id,sku,quantity,status\n1,5,a,1,failed\n")
    Path("paid.csv").write_text("order_id,customer_id,sku,quantity,status\n2,5,a,1,paid\n")
    alone = run("replay", "failed.csv", **store)
    assert alone.returncode == 1 and "nothing of it is stored" in alone.stderr
    assert [run("replay", *names, **store).returncode for names in (["failed.csv", "paid.csv"], ["paid.csv"])] == [3, 0]


@pytest.mark.parametrize(("name", "undone", "kept"), [("is_cancelled", "1", "0"), ("refunded_at", "2024-03-01", "")])
def test_a_flag_or_a_date_undoes_an_order(read, name, undone, kept):
    log = read(
        f"order_id,customer_id,sku,quantity,date,{name}\n1,5,a,1,2024-02-01,{undone}\n2,5,b,1,2024-02-02,{kept}\n"
    )
    assert column(log, "item") == ["b"]


def test_an_orders_first_line_names_its_customer_unless_a_guest(read):
    log = read("order_id,customer_id,sku,quantity\n1,17.0,a,1\n1,,b,1\n2,Guest,c,1\n2,,d,1\n")
    assert column(log, "user", "item") == [("17", "a"), ("17", "b")] and "--skip-userless" in log.notes[-1]


def test_a_list_in_the_items_cell_is_not_one_item(read):
    content = 'user_id,item_id,type\n7,"[""x"", ""y""]",purchase\n'
    with pytest.raises(LogError, match="--each item_id"):
        read(content)
    assert column(read(content, each="item_id"), "item") == ["x", "y"]


def test_an_unreadable_price_is_told_of(read):
    assert "1 rows have a price" in read("user,item,type,price\n7,a,purchase,about 5\n").notes[-1]


def test_a_catalogues_rules_leave_no_trace_and_a_year_is_not_seconds():
    entries = entries_in("sku,deleted_at,published\na,,\nb,2024-03-01,\nc,,1995\n")
    assert entries == {item: entries[item] for item in "ab"} and "data" not in entries["a"]
    assert [entry["available"] for entry in entries.values()] == [True, False]
