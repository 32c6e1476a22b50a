local support = require "spec.support"
local weft = require "weft"

local fails, near, NAN = support.fails, support.near, 0 / 0

local function read(text, options)
  return weft.read.table(support.write(support.folder() .. "/log.csv", text), options)
end

describe("read.table", function()
  for name, text in pairs {
    clean = "time,T (°C)\n0,20.5\n1.5,\n3,-2.25\n",
    ["semicolons and decimal commas"] = "time;T (°C);\r\n0;20,5;\r\n1,5;;\r\n3;-2,25;\r\n;;\r\n",
    ["tabs and padding"] = "TIME \t t (°c)\n 0\t20.5 \n\n1.5\t\n3\t-2.25",
    ["quotes and a byte-order mark"] = '\239\187\191"time","T (°C)"\n"0","20,5"\n"1,5",""\n"3","-2,25"\n',
    ["a title and units"] = "Oven 3,\nRate: 2,\n\ntime,T\ns,°C\n0,20.5\n1.5,n/a\n3,-2.25\n",
    ["a Windows degree sign"] = "time,T (\176C)\n0,20.5\n1.5,\n3,-2.25\n",
    ["a row of totals"] = "time,T [°C]\n0,20.5\n1.5,\n3,-2.25\nTotal,18.25\n",
  } do
    it("keeps first rows whose numbers are blank, and follows a 12-hour clock past one", function()
      local path =
        support.write(support.folder() .. "/a.csv", "sample,material,mm\nS1,PA66,\nS2,PA66,\nS3,PP,2.3\nS4,PP,2\n")
      assert.same({ "S1", "S2", "S3", "S4" }, weft.read.table(path):text "sample")
      support.write(path, "time,T\n12:59:58,1\n12:59:59,2\n1:00:00,3\n")
      support.near({ 0, 1, 2 }, weft.read.table(path):seconds "time")
      support.near({ 0, 0.25 }, weft.read.table(support.write(path, "Time (ms),T\n0,1\n250,2\n")):seconds "time")
    end)

    it("keeps a first row with a label in its corner, when told that there is no header", function()
      local path = support.write(support.folder() .. "/grid.csv", "x,0.2,0.8\n-0.7,0.5,0.2\n0.3,0.1,0.1\n")
      support.near({ 0 / 0, 0.2, 0.8 }, weft.read.table(path, { header = false }).values[1])
    end)

    it("gives the same for " .. name, function()
      local sheet = read(text)
      near({ 0, 20.5, 1.5, NAN, 3, -2.25 }, sheet.values)
      near({ 20.5, NAN, -2.25 }, sheet:celsius "T")
      assert.same({ 1, "°c" }, { sheet:find "Time", sheet.units[2]:lower() })
    end)
  end

  it("reads TracerDAQ past noon and midnight", function()
    local sheet = read(
      '"Header Size: 4"\n"Sampling Interval: 1"\nSample Number,Date/Time,CHANNEL0,CHANNEL1,Events\n'
        .. "1,08/09/2018 11:59:59.250 AM, 20.2, 20.1\n2,08/09/2018 12:00:00.250 PM, 20.3, 20.2\n"
        .. "3,08/09/2018 11:59:59.250 PM, 20.4, 20.3,DAQ Stop\n4,08/10/2018 12:00:01.250 AM, 20.5, 20.4\n"
    )
    near({ 0, 1, 43200, 43202 }, sheet:column "Date/Time")
    near({ 20.1, 20.2, 20.3, 20.4 }, sheet:column "channel 1")
    assert.same({ column = 2, start = 43199.25, date = "2018-08-09" }, sheet.clock)
    assert.equal("1", sheet.metadata["Sampling Interval"])
  end)

  it("reads other clocks, and asks where a date is ambiguous", function()
    near({ 0, 2.5 }, read("t;x\n23:59:59;1\n00:00:01,5;2\n"):column "t")
    near({ 0, 2 * 86400 }, read("day,t,x\n28.02.2024,10:00,1\n01.03.2024,10:00,2\n"):column "t")
    near({ 0, 1 }, read("t,x\n2024-03-31T01:59:59+01:00,1\n2024-03-31T03:00:00+02:00,2\n"):column "t")
    local text = "t,x\n01/02/2024 10:00:00,1\n01/05/2024 10:00:00,2\n"
    fails('log.csv:2: cannot tell the day from the month; pass dates = "dmy"', read, text)
    near({ 0, 3 * 86400 }, read(text, { dates = "mdy" }):column "t")
  end)

  it("reads COMSOL's names, padded or with commas", function()
    for _, text in ipairs {
      "% Nodes: 2\n% X     T (K) @ t=0.1, p=2    T (K) @ t=1, p=2\n0    300   310\n1    301   311\n",
      "% Nodes,2\n% X,T (K) @ t=0.1, p=2,T (K) @ t=1, p=2\n0,300,310\n1,301,311\n",
    } do
      local sheet = read(text)
      assert.same({ "X", "T (K) @ t=0.1, p=2", "T (K) @ t=1, p=2" }, sheet.names)
      near({ 26.85, 27.85 }, sheet:celsius "T (K) @ t=0.1, p=2")
    end
  end)

  it("loses no row to the header", function()
    near({ 1, NAN, NAN, 2, 3, 4 }, read("1,,\n2,3,4\n").values)
    near({ 0, NAN, NAN, 1, 3, 4, 2, 5, 6 }, read("t,a,b\n0,OPEN,OPEN\n1,3,4\n2,5,6\n").values)
    assert.same({ "x", "0.1", "0.2" }, read("x,0.1,0.2\n1,2,3\n4,5,6\n").names)
    assert.same({ "t", "x" }, read("Clock,Probe\nt,x\n1,2\n3,4\n").names)
    assert.same({ "b", "d" }, read("name,note\na,b\nc,d\n"):text "note")
  end)

  it("refuses what it cannot trust, with the line", function()
    fails("log.csv:4: row has 2 values, but the header has 3; is the file cut off?", read, "a,b,c\n1,2,3\n4,5,6\n7,8")
    fails("log.csv:2: row has 2 values", read, "a,b,c\n1,2\n4,5,6\n7,8,9\n")
    fails("log.csv:3: row has 3 values", read, "a,b\n1,2\n4,5,6\n7,8\n")
    fails("log.csv:2: cannot tell whether '1,500'", read, "a\tb\n1,500\t2\n12,000\t3\n")
    near({ 1500, 2, 12000, 3 }, read("a\tb\n1,500\t2\n12,000\t3\n", { decimal = "." }).values)
    fails("log.csv:3: column 'a' holds '1,234.5'", read, 'a,b\n1.5,2\n"1,234.5",3\n')
    fails("log.csv:3: a quote is never closed", read, 'a,b\n1,2\n3,"4\n')
    fails("log.csv:2: cannot tell two columns from one", read, "T\n20,5\n21,25\n")
    near({ 20.5, 21.25 }, read("T\n20,5\n21,25\n", { separator = ";" }):column "T")
    fails("UTF-16", read, "\255\254a\0,\0")
  end)

  it("refuses a file over the limit unread", function()
    local path = support.folder() .. "/huge.csv"
    support.shell("truncate -s 2G " .. path)
    fails("over the limit of 1024 MB", weft.read.table, path)
  end)

  it("reads back exactly what weft.save writes, and keeps text as text", function()
    local path, generator = support.folder() .. "/out.csv", weft.generator(3)
    local values = generator:randn(200, support.F64) * (generator:randn(200, support.F64) * 20):exp()
    weft.save(path, { { "b", values:set(7, NAN) }, { "a, b", values:round() } })
    near(weft.stack({ values, values:round() }, 2), weft.read.table(path).values, 0)
    weft.save(path, { note = { "=1+1", 'say "a,b"' }, x = { 1, 2 } })
    assert.equal('note,x\n\'=1+1,1\n"say ""a,b""",2\n', support.read(path))
  end)
end)

describe("rtm.read_pressure_log", function()
  it("finds its columns by name, and holds the file to its stated unit", function()
    local folder = support.folder()
    local options = {
      log = support.write(folder .. "/log.csv", "p1 (bar),inlet (bar),time (ms)\n0.1,0,0\n0.2,1,500\n0.6,1,1000\n"),
      sensors = support.write(folder .. "/sensors.csv", "column,x_m,y_m\np1,0.1,0.2\n"),
      unit = "bar",
      zero_rows = 1,
    }
    local log = weft.rtm.read_pressure_log(options)
    near({ 0, 0.5, 1e5, 1e5, 1e4, 5e4 }, { log.times:totable(), log.inlet:totable(), log.pressures:totable() })
    options.unit = "kPa"
    fails("is in bar, but unit is kPa", weft.rtm.read_pressure_log, options)
  end)
end)
