import numpy as np
import pytest

from senseline import io

EXPECTED = [[0.025, -0.01, 0], [-0.025, 0.5, 0], [0, 0.0125, 0]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "0.025,-0.01\n-0.025,0.5\n0,0.0125",
        "x,y,z\r\n0.025, -0.01, 0\r\n-0.025, .5, 0\r\n0, 1.25e-2, 0\r\n",
        "Réseau 3, 2026\n\nMic;Y (mm);X (mm);\nA;-10;25;\n;;;\nB;500;-25;\nC;12,5;0;\n",
        "# x y\n0.025 -0.01\n-0.025   0.5  # the far one\n0 0.0125\n",
        "0,025 -0,01\n-0,025 0,5\n0 0,0125\n",
        'id,x_cm,y_cm,note\n1,"2,5",-1,left\n2,-2.5,50\n3,0,"1,25",\n',
        "Array\nm1\t25 mm\t-1cm\nm2\t-0.025\t0.5 m\nm3\t0\t0.0125\n",
        "1,0.025,-0.01,0\n2,-0.025,0.5,0\n3,0,0.0125,0\n",
        "channel,x,y\n3,0,0.0125\n1,0.025,-0.01\n2,-0.025,0.5\n",
        "Units: mm or cm\nX;Y;Unit;Ch.\n-2,5;50;cm;ch1\n25;-10;MM;ch0\n0;0,0125;m;ch2\n",
        "MicChannel,x,y,Unit (length)\n1,-25,500,millimeters\n0,25,-10,mm\n2,0,12.5,mm\n",
        "# id x y\n1 0.025 -0.01\n2 -0.025 0.5\n3 0 0.0125\n",
        "x [m] y [m]\n0.025 -0.01\n-0.025 0.5\n0 0.0125\n",
    ],
)
def test_tables_as_people_type_them(tmp_path, text, encoding):
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    np.testing.assert_allclose(io.read_positions(tmp_path / "a.csv"), EXPECTED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("x,y\n", "no rows"),
        ("nan,0.125\n0.5,0.25\n1,1\n", "line 1: x is 'nan'"),
        ("n/a,1,2\n0.5,0.25,0\n", "line 1: x is 'n/a'"),
        ("#DIV/0!,0.125\n0.5,0.25\n1,1\n", "line 1: x is"),
        ("x,y\n(0.5),1\n", "line 2: x is"),
        ("x,y\n0,0\n1,O.5\n", "line 3: y is 'o.5'"),
        ("x,y,z\n0,0,0\n1,1\n", "line 3: z is ''"),
        ("x,y\n0,0\n0,5,1,5\n", "line 3 has more cells"),
        ("1,0.1,0.2\n2,0.3,0.4\n", "x or a sensor's number"),
        ("10,0.1,0.2\n30,0.3,0.4\n", "x or a sensor's number"),
        ("2,0.1\n1,0.3\n", "x or a sensor's number"),
        ("name,x,y\na,1,0\nb,0,1\nTotal:,1,1\n", "line 4: it is a total"),
        ("a,1,0\nb,0,1\nMean,0.5,0.5\n", "line 3: it is a total"),
        ("channel,x,y\n0,1,0\n0,0,1\n", "each once"),
        ("channel,x,y\n0,1,0\n5,0,1\n", "each once"),
        ("mic,x,y\n2,1,0\n1,0,1\n", "out of order"),
        ("x,y,unit\n1,0,cm\n0,1,\n", "line 3: the unit of x is missing"),
        ("x (mm),y (mm),unit\n1,0,cm\n", "disagrees"),
        ("x,y,unit\n1,0,ft\n", "unit 'ft'"),
        ("1.0,0.03,0\n2e0,0,0.03\n", "x or a sensor's number"),
        ("ch1,0.5,0\nch0,0,0.5\n", "out of order"),
        ("3,0,cm\n0,3,cm\n-3,0,cm\n", "units"),
        ("x,y  # in mm\n10,0\n", "units"),
        ('x ("),y (")\n1,0\n', "is not one of"),
        ("x,y,z (cm)\n0.03,0,5\n", "unit of x is missing"),
        ("x,y,height\n1,0,2\n", "may be z"),
        ("n,x,y\na,1,0\nColumn total,1,0\n", "a total"),
        ("# in mm\n10,0\n-10,0\n", "units"),
        ("radius,angle\n1,0\n1,90\n", "other columns"),
        ("Positions in mm\n10,0\n-10,0\n", "units"),
        ("Positions in mm\nx,y\n10,0\n-10,0\n", "units"),
        ("x (ft),y (ft)\n0,0\n1,0\n", "unit 'ft'"),
        ("0,1,2,3,4\n0,0,0,0,0\n", "a row to each sensor"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        io.read_positions(tmp_path / "a.csv")
